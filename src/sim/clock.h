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
    // The mask spares GCC the fix-ups of a signed wide multiplication.
    const std::uint64_t n = static_cast<std::uint64_t>(cycles.count) & kPositive;
    return Time(static_cast<std::int64_t>((n * period_fs_) + multiply_high(n, period_fraction_)));
  }

  struct Edge {
    Cycles cycle;
    Time time;
  };

  /// The first edge at or after `time`.
  [[nodiscard]] Edge edge_at(Time time) const {
    // The estimate is never too high, and seldom too low.
    const auto before = static_cast<std::uint64_t>(time.count() - 1) & kPositive;
    Edge edge{{time > Time{} ? static_cast<std::int64_t>(multiply_high(before, cycles_per_fs_)) : -1}, {}};
    do {
      ++edge.cycle.count;
      edge.time = time_of(edge.cycle);
    } while (edge.time < time);
    return edge;
  }
  [[nodiscard]] Cycles cycle_at(Time time) const { return edge_at(time).cycle; }

  /// The edge that comes `cycles` after the first edge at or after `time`.
  [[nodiscard]] Time edge_after(Time time, Cycles cycles = {}) const { return time_of(cycle_at(time) + cycles); }

 private:
  __extension__ using Wide = unsigned __int128;
  static constexpr std::uint64_t kPositive = ~std::uint64_t{0} >> 1U;

  static std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>((Wide{a} * b) >> 64U);
  }

  std::uint64_t period_fs_;
  std::uint64_t period_fraction_;  // in units of 2^-64 fs, rounded up
  std::uint64_t cycles_per_fs_;    // in units of 2^-64, rounded down
};

}  // namespace nicsim::sim
