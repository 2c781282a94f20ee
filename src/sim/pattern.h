#pragma once

#include <cstdint>
#include <span>

#include "sim/address.h"
#include "sim/random.h"

namespace nicsim::sim {

/// Bytes that depend on where they are in a buffer, so that any that land elsewhere are wrong.
/// They run from 0x50 to 0x5F: none is zero, and Wireshark takes none for the start of another protocol.
void fill_pattern(std::uint64_t salt, std::uint64_t offset_B, std::span<std::uint8_t> into);

/// The salt whose pattern begins with what that of `salt` has at `offset_B`, a multiple of 8.
constexpr std::uint64_t salt_from(std::uint64_t salt, std::uint64_t offset_B) {
  return salt + (offset_B / sizeof(std::uint64_t));
}

}  // namespace nicsim::sim
