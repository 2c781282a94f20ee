#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "models/iommu/config.h"
#include "proto/device/page_table.h"
#include "sim/cache.h"

namespace nicsim::iommu {

/// The translation of one page, which may say that the page is absent.
struct Mapping {
  static Mapping of(proto::TableEntry entry, unsigned size_bits) {
    return {entry.address() >> size_bits << size_bits, static_cast<std::uint16_t>(entry.bits % sim::kPage_B),
            static_cast<std::uint8_t>(size_bits)};
  }
  static Mapping identity(std::uint64_t page) {
    return {page, proto::TableEntry::kPresent | proto::TableEntry::kWritable};
  }

  std::uint64_t base = 0;
  /// The low bits of its table entry.
  std::uint16_t flags = 0;
  std::uint8_t size_bits = sim::kPageBits;

  [[nodiscard]] bool has(std::uint64_t flag) const { return (flags & flag) != 0; }
  [[nodiscard]] bool is_present() const { return has(proto::TableEntry::kPresent); }
  /// The walk could not read a table, so nobody knows whether the page is there.
  [[nodiscard]] bool is_unknown() const { return !is_present() && has(proto::TableEntry::kUnreadable); }
  /// The mapping as the answer to an ATS translation request.
  [[nodiscard]] std::uint64_t encode() const {
    return base | flags | std::uint64_t{size_bits} << proto::TableEntry::kSizeShift;
  }

  [[nodiscard]] std::uint64_t translate(std::uint64_t address) const {
    return base | (address & ((std::uint64_t{1} << size_bits) - 1));
  }
};

/// One cache for pages of every size (VT-d 5.10, 6.2.4 calls it the IOTLB). A lookup probes each size that it holds.
class Tlb {
 public:
  Tlb(const TranslatorConfig& config, const sim::Random& random)
      : cache_(config.entries, config.ways, config.replacement, random),
        max_size_bits_(static_cast<unsigned>(std::countr_zero(config.max_page_B))),
        protected_for_(config.replacement == sim::Replacement::lru ? std::min(config.ways, config.entries) : 0) {}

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
    const unsigned bits = std::min<unsigned>(mapping.size_bits, max_size_bits_);
    sizes_ |= 1U << bits;
    cache_.insert(key(address, bits),
                  {mapping.translate(address) >> bits << bits, mapping.flags, static_cast<std::uint8_t>(bits)});
  }

  /// Whether a lookup that has just found `mapping` is sure to find it again after other pages have come in.
  [[nodiscard]] bool outlasts(const Mapping& mapping, std::size_t insertions) const {
    return mapping.size_bits == sim::kPageBits && insertions < protected_for_;
  }

  [[nodiscard]] std::uint32_t size() const { return cache_.size(); }

  void erase(sim::AddressRange range) {
    cache_.erase_if([&](std::uint64_t key) {
      const std::uint64_t bits = key >> kSizeShift;
      return range.overlaps((key ^ bits << kSizeShift) << bits, std::uint64_t{1} << bits);
    });
  }

 private:
  static constexpr unsigned kSizeShift = 56;

  static std::uint64_t key(std::uint64_t address, unsigned size_bits) {
    return address >> size_bits | std::uint64_t{size_bits} << kSizeShift;
  }

  sim::Cache<Mapping> cache_;
  unsigned max_size_bits_;
  std::uint32_t protected_for_;  // so many insertions may evict the newest entry
  std::uint32_t sizes_ = 0;      // bit n stands for pages of 2^n bytes
};

}  // namespace nicsim::iommu
