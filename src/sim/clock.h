#pragma once

#include <cstdint>

#include "sim/units.h"

namespace nicsim::sim {

/// A clock domain as arithmetic. Edge n is at floor(n / frequency) femtoseconds, so nothing drifts,
/// nothing ticks while the domain is idle, and no conversion divides.
class Clock {
 public:
  explicit Clock(Frequency frequency);

  /// The time of an edge, which is also the length of that many cycles.
  [[nodiscard]] Time time_of(Cycles cycles) const {
    const auto n = static_cast<std::uint64_t>(cycles.count);
    return Time(static_cast<std::int64_t>((n * period_fs_) + multiply_high(n, period_fraction_)));
  }

  /// The first edge at or after `time`.
  [[nodiscard]] Cycles cycle_at(Time time) const {
    Cycles cycle{static_cast<std::int64_t>(multiply_high(static_cast<std::uint64_t>(time.count()), cycles_per_fs_))};
    while (time_of(cycle) < time) {
      ++cycle.count;
    }
    return cycle;
  }

  /// The edge that comes `cycles` after the first edge at or after `time`.
  [[nodiscard]] Time edge_after(Time time, Cycles cycles = {}) const { return time_of(cycle_at(time) + cycles); }

 private:
  __extension__ using Wide = unsigned __int128;

  static std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>((Wide{a} * b) >> 64U);
  }

  std::uint64_t period_fs_;
  std::uint64_t period_fraction_;  // in units of 2^-64 fs, rounded up
  std::uint64_t cycles_per_fs_;    // in units of 2^-64, rounded down
};

}  // namespace nicsim::sim
