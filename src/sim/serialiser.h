#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/clock.h"
#include "sim/statistics.h"

namespace nicsim::sim {

struct Interval {
  Time begin{};
  Time end{};
};

/// A link or bus that carries one item at a time, a fixed number of bytes a cycle.
/// Items are offered in the order in which they go.
class Serialiser {
 public:
  Serialiser(Load& load, const Clock& clock, std::uint32_t width_B = 1)
      : load_(load), clock_(clock), width_B_(width_B) {}

  [[nodiscard]] Time free_at() const { return free_at_; }

  /// Takes the first `cycles` free cycles from `ready` on.
  Interval occupy(Time ready, Cycles cycles) {
    if (ready > free_at_) {
      free_cycle_ = clock_.cycle_at(ready);
      free_at_ = clock_.time_of(free_cycle_);
    }
    const Time begin = free_at_;
    free_cycle_ = free_cycle_ + cycles;
    free_at_ = clock_.time_of(free_cycle_);
    load_.time += free_at_ - begin;
    return {begin, free_at_};
  }

  Interval send(Time ready, std::uint32_t length_B) { return occupy(ready, beats(length_B)); }

  /// Passes on an item while it is still arriving. Its last beat cannot go before it has come.
  Interval cut_through(Interval arrival, std::uint32_t length_B) {
    const Time begin = send(arrival.begin, length_B).begin;
    free_cycle_ = std::max(free_cycle_, clock_.cycle_at(arrival.end) + Cycles{1});
    free_at_ = clock_.time_of(free_cycle_);
    return {begin, free_at_};
  }

 private:
  [[nodiscard]] Cycles beats(std::uint32_t length_B) const { return {std::max(1U, divide_up(length_B, width_B_))}; }

  Load& load_;
  Clock clock_;
  std::uint32_t width_B_;
  Cycles free_cycle_{};
  Time free_at_{};
};

/// A stage that takes an item every `interval` cycles and delivers each `latency` cycles later.
class Pipeline {
 public:
  Pipeline(Load& load, const Clock& clock, Cycles latency, Cycles interval)
      : issue_(load, clock), clock_(clock), latency_(latency), interval_(interval) {}

  [[nodiscard]] Time free_at() const { return issue_.free_at(); }

  /// Returns when an item that is ready at `ready` comes out.
  Time enter(Time ready) { return clock_.edge_after(issue_.occupy(ready, interval_).begin, latency_); }

 private:
  Serialiser issue_;
  Clock clock_;
  Cycles latency_;
  Cycles interval_;
};

}  // namespace nicsim::sim
