#pragma once

#include <optional>

#include "models/memory/banks.h"
#include "sim/cache.h"
#include "sim/serialiser.h"

namespace nicsim::memory {

/// A clock that has a cycle for each cache line at that rate.
inline sim::Clock line_clock(sim::BitRate rate) { return sim::Clock({rate.byte_rate().hz / sim::kCacheLine_B}); }

/// The timing of one socket's memory, or of a GPU's: a cache if there is one, then a bus and the banks.
///
/// As with Intel's DDIO, a device's read never fills the cache, and its write fills only some of the ways.
class Controller {
 public:
  Controller(const sim::Scope& scope, const Config& config, const CacheConfig* cache);

  /// Every access first crosses the cache's port, or the bus if there is no cache.
  sim::Serialiser& entrance() { return cache_ ? cache_->port : bus_; }

  /// Lets the background traffic that comes before `at` take the bus and the banks.
  void catch_up(sim::Time at);

  /// Returns when an access is done that has crossed the entrance at `at`.
  sim::Time access(sim::Time at, sim::AddressRange range, bool is_write);

  /// Puts lines that a processor has written into the cache.
  void touch(sim::AddressRange range);

  void show_fill(sim::Time at) {
    if (cache_) {
      cache_->gauge.set(at, cache_->lines.size());
    }
  }

 private:
  struct Line {
    bool is_dirty = false;
  };

  struct LastLevel {
    sim::Scope scope;
    CacheConfig config;
    sim::Cache<Line> lines{config.lines(), config.ways};
    sim::Counter hits = scope.counter("cache_hits", "lines", "Lines that a device found in the last-level cache");
    sim::Counter misses =
        scope.counter("cache_misses", "lines", "Lines that a device did not find in the last-level cache");
    sim::Counter write_backs =
        scope.counter("cache_write_backs", "lines", "Lines that a device's write pushed out to DRAM");
    sim::Gauge gauge = scope.gauge("cache", "lines", config.lines(), 8 * sim::kCacheLine_B);
    sim::Serialiser port{scope.rate("cache", config.params.raise("bandwidth")), line_clock(config.bandwidth)};
  };

  sim::Time reach_bank(sim::Time at, std::uint64_t line, bool is_write) {
    return banks_.access(bus_.occupy(at, {1}).begin, line * sim::kCacheLine_B, is_write);
  }
  sim::Time access_line(sim::Time at, std::uint64_t line, bool is_write);

  sim::Serialiser bus_;
  sim::Time latency_;
  Banks banks_;
  std::optional<LastLevel> cache_;
  sim::Time burst_interval_{};
  std::int64_t next_burst_ = 0;
};

}  // namespace nicsim::memory
