#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <span>

namespace nicsim::sim {

/// A read-modify-write of one aligned, little-endian 64-bit word.
struct Atomic {
  static constexpr std::uint32_t kWord_B = 8;

  bool is_compare_swap = false;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;

  void apply(std::span<std::uint8_t> word) const {
    const std::uint64_t original = boost::endian::load_little_u64(word.data());
    if (!is_compare_swap || original == compare) {
      boost::endian::store_little_u64(word.data(), is_compare_swap ? swap_or_add : original + swap_or_add);
    }
  }
};

}  // namespace nicsim::sim
