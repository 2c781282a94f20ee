#pragma once

#include <cstdint>
#include <span>

#include "sim/address.h"
#include "sim/random.h"

namespace nicsim::sim {

/// Fills in the data check's pattern. Each byte depends on the buffer's `salt` and on its offset, so a byte that lands
/// elsewhere is found. Bytes run from 0x50 to 0x5F: none is zero, and Wireshark takes none for another protocol.
void fill_pattern(std::uint64_t salt, std::uint64_t offset_B, std::span<std::uint8_t> into);

/// The salt whose pattern is that of `salt` from `offset_B` on. The offset is a multiple of 8.
constexpr std::uint64_t salt_from(std::uint64_t salt, std::uint64_t offset_B) {
  return salt + (offset_B / sizeof(std::uint64_t));
}

}  // namespace nicsim::sim
