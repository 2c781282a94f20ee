#pragma once

#include <cstdint>
#include <string_view>

#include "sim/params.h"

namespace nicsim::iommu {

/// A TLB and its page walkers, in the IOMMU or in the NIC.
struct TranslatorConfig {
  using enum sim::Origin;
  sim::Params params;
  std::string_view default_entries;
  std::string_view default_lookup_cycles;

  std::uint32_t entries =
      params.count({"entries", default_entries, "0..1048576", assumed, "TLB entries; 0 for no TLB"});
  std::uint32_t ways = params.count(
      {"ways", "8", "1..4096", assumed, "Ways of each set. With no more entries than this, there is one set"});
  std::uint32_t max_page_B = params.size({"max_page_size", "1GiB", "4KiB|64KiB|2MiB|1GiB", assumed,
                                          "The largest page that one entry holds; larger ones take several"});
  sim::Cycles lookup_cycles = params.cycles(
      {"lookup_cycles", default_lookup_cycles, "2..100000", assumed, "Latency of a hit; one lookup starts a cycle"});
  std::uint32_t walkers = params.count({"walkers", "16", "1..256", assumed, "Page walks in flight"});
  std::uint32_t walk_cache_entries = params.count(
      {"walk_cache_entries", "32", "0..4096", assumed, "Cached entries of each upper table level, fully associative"});
  std::uint32_t prefetch_pages = params.count(
      {"prefetch_pages", "2", "0..64", assumed, "4 KiB pages that are walked ahead of a sequential stream"});

  void check() const;
};

}  // namespace nicsim::iommu
