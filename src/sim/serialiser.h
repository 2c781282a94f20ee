#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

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
  Serialiser(Resource& resource, const Clock& clock, std::uint32_t width_B = 1)
      : resource_(resource), clock_(clock), width_B_(width_B) {}

  [[nodiscard]] Time free_at() const { return free_.time; }
  [[nodiscard]] Resource& resource() const { return resource_; }

  /// Takes the first `cycles` free cycles from `ready` on.
  Interval occupy(Time ready, Cycles cycles) {
    if (ready > free_.time) {
      free_ = clock_.edge_at(ready);
    }
    const Time begin = free_.time;
    free_ = free_ + clock_.edge(cycles);
    resource_.time += free_.time - begin;
    return {begin, free_.time};
  }

  /// Calls `occupy` for an item that is ready at each of `times` plus `delay`, and replaces the time with its end.
  void occupy_each(std::span<Time> times, Time delay, Cycles cycles) {
    if (clock_.is_whole()) {
      occupy_whole_cycles(times, delay, cycles);
    } else {
      occupy_until(times, delay, cycles, kNever);
    }
  }

  /// Like `occupy_each`, for the first item and for those that are ready before `limit`. Returns the other times.
  std::span<Time> occupy_until(std::span<Time> times, Time delay, Cycles cycles, Time limit) {
    // Copies that cannot alias the times stay in registers.
    const Clock::Edge length = clock_.edge(cycles);
    Clock::Edge free = free_;
    Time busy_since = free.time;
    auto time = times.begin();
    Time ready = *time + delay;
    do {
      if (ready > free.time) {
        busy_since -= free.time;
        free = clock_.edge_at(ready);
        busy_since += free.time;
      }
      free = free + length;
      *time = free.time;
    } while (++time != times.end() && (ready = *time + delay) < limit);  // NOLINT(*-inc-dec-in-conditions)
    free_ = free;
    resource_.time += free.time - busy_since;
    return {time, times.end()};
  }

  /// Calls `occupy` for as many items as there are `ends`, which are all ready at once, and fills in their ends.
  void occupy_in_a_row(Time ready, Cycles cycles, std::span<Time> ends) {
    const Clock::Edge length = clock_.edge(cycles);
    Clock::Edge free = ready > free_.time ? clock_.edge_at(ready) : free_;
    const Time begin = free.time;
    for (Time& end : ends) {
      free = free + length;
      end = free.time;
    }
    free_ = free;
    resource_.time += free.time - begin;
  }

  Interval send(Time ready, std::uint32_t length_B) { return occupy(ready, beats(length_B)); }

  /// Passes on an item while it is still arriving. Its last beat cannot go before it has come.
  Interval cut_through(Interval arrival, std::uint32_t length_B) {
    const Time begin = send(arrival.begin, length_B).begin;
    if (const Clock::Edge whole = clock_.edge_at(arrival.end) + clock_.edge({1}); whole.time > free_.time) {
      free_ = whole;
    }
    return {begin, free_.time};
  }

  [[nodiscard]] Cycles beats(std::uint32_t length_B) const { return {std::max(1U, divide_up(length_B, width_B_))}; }

 private:
  void occupy_whole_cycles(std::span<Time> times, Time delay, Cycles cycles) {
    const Clock clock = clock_;
    const Time length = clock.time_of(cycles);
    Time free = free_.time;
    for (Time& time : times) {
      time = free = std::max(free, clock.whole_edge_after(time + delay)) + length;
    }
    free_.time = free;
    resource_.time += length * std::ssize(times);
  }

  Resource& resource_;
  Clock clock_;
  std::uint32_t width_B_;
  Clock::Edge free_{};
};

/// A stage that takes an item every `interval` cycles and delivers each `latency` cycles later.
class Pipeline {
 public:
  Pipeline(Resource& resource, const Clock& clock, Cycles latency, Cycles interval)
      : issue_(resource, clock), clock_(clock), latency_(latency), interval_(interval) {}

  [[nodiscard]] Time free_at() const { return issue_.free_at(); }
  [[nodiscard]] Resource& resource() const { return issue_.resource(); }

  /// Returns when an item that is ready at `ready` comes out.
  Time enter(Time ready) { return clock_.edge_after(issue_.occupy(ready, interval_).begin, latency_); }

  /// Takes no item for `cycles` from `from` on.
  void hold(Time from, Cycles cycles) { issue_.occupy(from, cycles); }

 private:
  Serialiser issue_;
  Clock clock_;
  Cycles latency_;
  Cycles interval_;
};

}  // namespace nicsim::sim
