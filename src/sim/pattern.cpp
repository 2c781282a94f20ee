#include "sim/pattern.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace nicsim::sim {
namespace {

/// The width of the widest vector register, that of AVX-512.
constexpr std::size_t kPatternBlock_B = 64;

#ifdef __x86_64__
[[gnu::target_clones("arch=x86-64-v4", "avx2", "default")]]
#endif
void fill_blocks(std::uint64_t salt, std::uint8_t* into, std::size_t blocks) {
  constexpr std::size_t kWord_B = sizeof(std::uint64_t);
  for (std::size_t i = 0; i < blocks * (kPatternBlock_B / kWord_B); ++i) {
    const std::uint64_t word = (scramble(salt + i) & 0x0F0F'0F0F'0F0F'0F0FULL) | 0x5050'5050'5050'5050ULL;
    std::memcpy(into + (i * kWord_B), &word, kWord_B);
  }
}

}  // namespace

void fill_pattern(std::uint64_t salt, std::uint64_t offset_B, std::span<std::uint8_t> into) {
  while (!into.empty()) {
    const std::size_t skipped_B = offset_B % kPatternBlock_B;
    const std::uint64_t first = salt_from(salt, offset_B - skipped_B);
    std::size_t done_B = length_to_boundary(offset_B, into.size(), kPatternBlock_B);
    if (done_B == kPatternBlock_B) {
      done_B = into.size() / kPatternBlock_B * kPatternBlock_B;
      fill_blocks(first, into.data(), done_B / kPatternBlock_B);
    } else {
      std::array<std::uint8_t, kPatternBlock_B> block;  // NOLINT(*-member-init): filled by the next line
      fill_blocks(first, block.data(), 1);
      std::copy_n(&block[skipped_B], done_B, into.data());
    }
    offset_B += done_B;
    into = into.subspan(done_B);
  }
}

}  // namespace nicsim::sim
