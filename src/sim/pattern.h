#pragma once

#include <cstring>
#include <span>

#include "sim/address.h"
#include "sim/random.h"

namespace nicsim::sim {

/// Bytes that depend on where they are in a buffer, so that any that land elsewhere are wrong.
/// They run from 0x50 to 0x5F: none is zero, and Wireshark takes none for the start of another protocol.
inline void fill_pattern(std::uint64_t salt, std::uint64_t offset_B, std::span<std::uint8_t> into) {
  constexpr std::size_t kWord_B = sizeof(std::uint64_t);
  const auto word_at = [&](std::size_t done_B) {
    return (scramble(salt + ((offset_B + done_B) / kWord_B)) & 0x0F0F'0F0F'0F0F'0F0FULL) | 0x5050'5050'5050'5050ULL;
  };
  const auto fill_part = [&](std::size_t done_B, std::size_t part_B) {
    const std::uint64_t word = word_at(done_B) >> (8 * ((offset_B + done_B) % kWord_B));
    std::memcpy(&into[done_B], &word, part_B);
  };
  std::size_t done_B = std::min<std::size_t>(into.size(), -offset_B % kWord_B);
  if (done_B > 0) {
    fill_part(0, done_B);
  }
  for (; into.size() - done_B >= kWord_B; done_B += kWord_B) {
    const std::uint64_t word = word_at(done_B);
    std::memcpy(&into[done_B], &word, kWord_B);
  }
  if (done_B < into.size()) {
    fill_part(done_B, into.size() - done_B);
  }
}

/// The salt whose pattern begins with what that of `salt` has at `offset_B`, a multiple of 8.
constexpr std::uint64_t salt_from(std::uint64_t salt, std::uint64_t offset_B) {
  return salt + (offset_B / sizeof(std::uint64_t));
}

}  // namespace nicsim::sim
