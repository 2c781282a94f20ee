#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "models/iommu/config.h"
#include "sim/cache.h"

namespace nicsim::iommu {

/// Where one page is.
struct Mapping {
  std::uint64_t base = 0;
  unsigned size_bits = 0;
  bool is_writable = false;

  [[nodiscard]] std::uint64_t translate(std::uint64_t address) const {
    return base | (address & ((std::uint64_t{1} << size_bits) - 1));
  }
};

/// One cache for pages of every size. A lookup probes each size that has been stored.
class Tlb {
 public:
  explicit Tlb(const TranslatorConfig& config)
      : cache_(config.entries, config.ways),
        max_size_bits_(static_cast<unsigned>(std::countr_zero(config.max_page_B))) {}

  const Mapping* find(std::uint64_t address) {
    const Mapping* mapping = nullptr;
    for (std::uint32_t sizes = sizes_; sizes != 0 && mapping == nullptr; sizes &= sizes - 1) {
      mapping = cache_.find(key(address, static_cast<unsigned>(std::countr_zero(sizes))));
    }
    return mapping;
  }

  /// Unlike `find`, this does not count as a use.
  bool contains(std::uint64_t address) {
    bool is_found = false;
    for (std::uint32_t sizes = sizes_; sizes != 0 && !is_found; sizes &= sizes - 1) {
      is_found = cache_.contains(key(address, static_cast<unsigned>(std::countr_zero(sizes))));
    }
    return is_found;
  }

  void insert(std::uint64_t address, const Mapping& mapping) {
    const unsigned bits = std::min(mapping.size_bits, max_size_bits_);
    sizes_ |= 1U << bits;
    cache_.insert(key(address, bits), {mapping.translate(address) >> bits << bits, bits, mapping.is_writable});
  }

  void clear() { cache_.clear(); }

 private:
  static std::uint64_t key(std::uint64_t address, unsigned size_bits) {
    return address >> size_bits | std::uint64_t{size_bits} << 56U;
  }

  sim::Cache<Mapping> cache_;
  unsigned max_size_bits_;
  std::uint32_t sizes_ = 0;  // bit n stands for pages of 2^n bytes
};

}  // namespace nicsim::iommu
