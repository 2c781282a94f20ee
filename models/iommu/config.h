#pragma once

#include <cstdint>
#include <string_view>

#include "config/params.h"
#include "sim/cache.h"

namespace nicsim::iommu {

enum class Place : std::uint8_t {
  nic,
  /// Requests are submitted in order of time, and table entries are answered within the call that asks
  /// for them, which lets the pipeline run ahead.
  host,
  /// A walk is one translation request to the IOMMU.
  ats,
  /// In a host that is sent a program's own addresses, and leaves it to the device to look ahead.
  mmu,
};

enum class MissHandler : std::uint8_t { hardware, firmware, asip, host };

/// From a command's register write until it begins. The IOMMU runs no further ahead than this.
inline constexpr sim::Cycles kCommandCycles{512};

/// A TLB and its page walkers, in the IOMMU, in the NIC, or as the NIC's ATS cache.
struct TranslatorConfig {
  using enum sim::Origin;
  sim::Params params;
  Place place;
  std::string_view default_entries;
  std::string_view default_lookup_cycles;

  std::uint32_t entries =
      params.count({"entries", default_entries, "0..1048576", assumed, "TLB entries; 0 for no TLB"});
  std::uint32_t ways = params.count(
      {"ways", "8", "1..4096", assumed, "Ways of each set. With no more entries than this, there is one set"});
  sim::Replacement replacement = params.choice<sim::Replacement>(
      {"replacement", "lru", sim::kReplacements, assumed, "The entry that a full set gives up"});
  std::uint32_t max_page_B = params.size({"max_page_size", "1GiB", "4KiB|64KiB|2MiB|1GiB", assumed,
                                          "The largest page that one entry holds; larger ones take several"});
  sim::Cycles lookup_cycles = params.cycles(
      {"lookup_cycles", default_lookup_cycles, "2..100000", assumed, "Latency of a hit; one lookup starts a cycle"});
  std::uint32_t walkers = params.count({"walkers", "16", "1..256", assumed, "Page walks in flight"});
  std::uint32_t walk_cache_entries =
      place == Place::ats ? 0
                          : params.count({"walk_cache_entries", "32", "0..4096", assumed,
                                          "Cached entries of each upper table level, fully associative"});
  sim::Cycles step_cycles =
      params.cycles({"step_cycles", "1", "1..100000", assumed, "What each step of a walk takes besides its read"});
  std::uint32_t prefetch_pages = place == Place::mmu
                                     ? 0
                                     : params.count({"prefetch_pages", "2", "0..64", assumed,
                                                     "4 KiB pages that are walked ahead of a sequential stream"});

  MissHandler miss_handler =
      place != Place::nic
          ? MissHandler::hardware
          : params.choice<MissHandler>(
                {"miss_handler", "hardware", "hardware|firmware|asip|host", assumed,
                 "Who walks: the walkers, the NIC's processor without or with page-walk instructions, or the driver"});

  std::uint32_t read_slots =
      place != Place::host
          ? 0
          : params.count({"read_slots", "0", "0..4096", assumed,
                          "Reads between their lookup and the answer of memory; 0 for no limit but the credits"});
  // Other devices' drivers invalidate too, above all in strict mode.
  sim::Time invalidation_interval = place != Place::host
                                        ? sim::Time{}
                                        : params.time({"invalidation_interval", "0", "0..1s", assumed,
                                                       "Between invalidations in the background; 0 for none"});
  sim::Time invalidation_time =
      place != Place::host
          ? sim::Time{}
          : params.time({"invalidation_time", "200ns", "0..1ms", assumed, "Each of those stops lookups for this long"});
  bool invalidates_all =
      place == Place::host && params.flag({"invalidation_flushes", "true", "false|true", assumed,
                                           "They empty the IOTLB too, and not just the walk caches"});

  bool is_off = false;

  void check() const;
  /// What stands in its place where nothing is translated: registers that keep the requests in order, and no memory.
  [[nodiscard]] TranslatorConfig switched_off() const;

  /// Somebody else walks the tables, and answers with one entry.
  [[nodiscard]] bool delegates_walks() const { return place == Place::ats || miss_handler != MissHandler::hardware; }
};

}  // namespace nicsim::iommu
