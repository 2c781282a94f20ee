#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "models/iommu/tlb.h"
#include "proto/device/page_table.h"
#include "sim/inbox.h"
#include "sim/simulation.h"

namespace nicsim::iommu {

using WalkerId = std::uint32_t;

/// The answer to a walker's read of a table entry.
struct ReturnedEntry {
  WalkerId walker = 0;
  bool is_readable = false;
};
/// The answers that a translator has yet to handle, in order of time.
using ReturnedEntries = sim::Ring<sim::Timed<ReturnedEntry>>;

/// Page walkers, with caches of the upper table levels (as in VT-d 5.10, 6.2.5). Each step reads one entry from memory.
class Walkers {
 public:
  using EntryReader = std::function<void(WalkerId, std::uint64_t address, std::span<std::uint8_t> into, sim::Time)>;

  Walkers(const sim::Scope& scope, const TranslatorConfig& config, EntryReader read_entry);

  void set_root(std::uint64_t root) { root_ = root; }
  void empty_caches() { std::ranges::for_each(tables_, &sim::Cache<std::uint64_t>::clear); }

  [[nodiscard]] bool idle() const { return busy_.empty(); }
  /// Whether every walk in flight is reading its last entry.
  [[nodiscard]] bool are_at_last_step() const { return above_last_level_ == 0; }
  /// How many entries the caches hold.
  [[nodiscard]] std::uint32_t cached() const {
    return std::accumulate(tables_.begin(), tables_.end(), 0U,
                           [](std::uint32_t sum, const auto& cache) { return sum + cache.size(); });
  }

  [[nodiscard]] std::size_t free_count() const { return free_.size(); }

  /// The walker that is already looking for the 4 KiB page of `address`.
  [[nodiscard]] std::optional<WalkerId> find(std::uint64_t address) const {
    for (const WalkerId id : busy_) {
      if ((walks_[id].address ^ address) >> sim::kPageBits == 0) {
        return id;
      }
    }
    return std::nullopt;
  }

  WalkerId start(std::uint64_t address, sim::Time at);

  [[nodiscard]] std::uint64_t address_of(WalkerId id) const { return walks_[id].address; }

  /// Acts on the entry that has been read. Returns the result if there is one, and the walker then
  /// waits to be released or restarted.
  std::optional<Mapping> step(WalkerId id, bool is_readable, sim::Time at);
  void restart(WalkerId id, sim::Time at);
  void release(WalkerId id) {
    std::erase(busy_, id);
    free_.push_back(id);
  }

 private:
  struct Walk {
    std::uint64_t address = 0;
    unsigned level = 0;
    std::array<std::uint8_t, proto::kTableEntry_B> entry{};
  };

  void read(WalkerId id, std::uint64_t table, sim::Time at);

  EntryReader read_entry_;
  bool is_delegated_;
  std::uint64_t root_ = 0;
  std::vector<Walk> walks_;
  std::vector<WalkerId> free_;
  std::vector<WalkerId> busy_;
  std::uint32_t above_last_level_ = 0;  // the reads in flight that are not for the last level
  /// Cache n holds the addresses of the tables of level n.
  std::vector<sim::Cache<std::uint64_t>> tables_;
  sim::Counter walk_count_;
  sim::Counter read_count_;
};

}  // namespace nicsim::iommu
