#pragma once

#include <cstdint>

#include "sim/address.h"

// The page tables of the IOMMU and of the NIC: four levels of 512 entries over 48 bits, as on x86-64.
// Level 0 maps 4 KiB pages, and levels 1 and 2 may map 2 MiB and 1 GiB pages. A 64 KiB page is sixteen
// level-0 entries marked as contiguous, as on Arm.

namespace nicsim::proto {

inline constexpr unsigned kTableLevels = 4;
inline constexpr unsigned kTableIndexBits = 9;
inline constexpr std::uint32_t kTableEntry_B = 8;
inline constexpr unsigned kContiguousPageBits = 16;

/// The address bits below those that index a table of this level.
constexpr unsigned bits_below(unsigned level) { return sim::kPageBits + (level * kTableIndexBits); }

constexpr std::uint64_t entry_offset(std::uint64_t address, unsigned level) {
  return ((address >> bits_below(level)) % (1U << kTableIndexBits)) * kTableEntry_B;
}

struct TableEntry {
  static constexpr std::uint64_t kPresent = 1ULL << 0U;
  static constexpr std::uint64_t kWritable = 1ULL << 1U;
  static constexpr std::uint64_t kLargePage = 1ULL << 7U;
  /// In an entry that is not present: software will bring the page in if a device asks for it.
  static constexpr std::uint64_t kOnDemand = 1ULL << 9U;
  /// Nobody will change the page, so a NIC may cache it.
  static constexpr std::uint64_t kCacheable = 1ULL << 10U;
  /// No table has this bit. A walker gives it in place of an entry that the bus refused to read.
  static constexpr std::uint64_t kUnreadable = 1ULL << 11U;
  static constexpr std::uint64_t kContiguous = 1ULL << 52U;
  static constexpr std::uint64_t kAddressMask = 0x000F'FFFF'FFFF'F000;

  /// The answer to a translation request is an entry with the log of its page size from this bit on.
  static constexpr unsigned kSizeShift = 56;

  std::uint64_t bits = 0;

  [[nodiscard]] constexpr bool has(std::uint64_t flag) const { return (bits & flag) != 0; }
  [[nodiscard]] constexpr std::uint64_t address() const { return bits & kAddressMask; }
  /// The entry with the size of its page added, as software answers a miss.
  [[nodiscard]] constexpr std::uint64_t answer_at(unsigned level) const {
    return bits | std::uint64_t{has(kContiguous) ? kContiguousPageBits : bits_below(level)} << kSizeShift;
  }
};

}  // namespace nicsim::proto
