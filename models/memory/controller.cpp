#include "models/memory/controller.h"

#include <algorithm>

namespace nicsim::memory {

using sim::kCacheLine_B;
using sim::Time;

constexpr std::int64_t kBurst_B = 256;

Controller::Controller(const sim::Scope& scope, const Config& config, const CacheConfig* cache)
    : bus_(scope.rate("bus", config.params.raise("bandwidth")), line_clock(config.bandwidth)),
      latency_(config.latency),
      banks_(scope, config) {
  if (cache != nullptr && cache->lines() > 0) {
    cache_.emplace(LastLevel{scope, *cache});
  }
  if (config.background.bps > 0) {
    burst_interval_ = sim::Clock(config.background.byte_rate()).time_of({kBurst_B});
  }
}

void Controller::catch_up(Time at) {
  if (burst_interval_ == Time{}) {
    return;
  }
  // After an idle time only so many bursts are replayed, since older ones have left no trace.
  constexpr std::int64_t kRemembered = 4096;
  const std::int64_t last = at / burst_interval_;
  for (next_burst_ = std::max(next_burst_, last - kRemembered); next_burst_ <= last; ++next_burst_) {
    const Time crossed = bus_.occupy(next_burst_ * burst_interval_, {kBurst_B / kCacheLine_B}).end;
    const std::uint64_t address = (sim::scramble(static_cast<std::uint64_t>(next_burst_)) >> 36U) * kBurst_B;
    for (std::uint64_t offset_B = 0; offset_B < kBurst_B; offset_B += kCacheLine_B) {
      banks_.access(crossed, address + offset_B, false);
    }
  }
}

Time Controller::access_line(Time at, std::uint64_t line, bool is_write) {
  if (!cache_) {
    return banks_.access(at, line * kCacheLine_B, is_write) + latency_;
  }
  if (Line* found = cache_->lines.find(line)) {
    ++cache_->hits;
    found->is_dirty = found->is_dirty || is_write;
    return at + cache_->config.latency;
  }
  ++cache_->misses;
  if (!is_write || cache_->config.dma_ways == 0) {
    return reach_bank(at, line, is_write) + latency_;
  }
  if (const auto evicted = cache_->lines.insert(line, {true}, cache_->config.dma_ways);
      evicted && evicted->value.is_dirty) {
    ++cache_->write_backs;
    at = reach_bank(at, evicted->key, true);
  }
  return at + cache_->config.latency;
}

Time Controller::access(Time at, sim::AddressRange range, bool is_write) {
  Time done = at;
  for (std::uint64_t line = range.base / kCacheLine_B; line * kCacheLine_B < range.base + range.size_B; ++line) {
    done = std::max(done, access_line(at, line, is_write));
  }
  return done;
}

void Controller::touch(sim::AddressRange range) {
  for (std::uint64_t line = range.base / kCacheLine_B; cache_ && line * kCacheLine_B < range.base + range.size_B;
       ++line) {
    cache_->lines.insert(line, {true});
  }
}

}  // namespace nicsim::memory
