#pragma once

#include <cstdint>

#include "sim/units.h"

namespace nicsim::sim {

/// A clock domain as arithmetic. Edge n is at floor(n / frequency) femtoseconds, so nothing drifts,
/// nothing ticks while the domain is idle, and no conversion divides.
class Clock {
 public:
  explicit Clock(Frequency frequency);

  /// An edge, or the distance between two. Adding two is exact, and needs no multiplication.
  struct Edge {
    Cycles cycle;
    Time time{};
    std::uint64_t fraction = 0;  // what `time` leaves out, in units of 2^-64 fs

    friend Edge operator+(const Edge& a, const Edge& b) {
      const std::uint64_t fraction = a.fraction + b.fraction;
      return {a.cycle + b.cycle, a.time + b.time + Time(fraction < b.fraction ? 1 : 0), fraction};
    }
  };

  [[nodiscard]] Edge edge(Cycles cycles) const {
    return nth_edge(static_cast<std::uint64_t>(cycles.count) & kPositive);
  }

  /// The time of an edge, which is also the length of that many cycles.
  [[nodiscard]] Time time_of(Cycles cycles) const { return edge(cycles).time; }

  /// The first edge at or after `time`.
  [[nodiscard]] Edge edge_at(Time time) const {
    if (time <= Time{}) [[unlikely]] {
      return {};
    }
    // The estimate is never too high, and seldom too low.
    std::uint64_t n = multiply_high(static_cast<std::uint64_t>(time.count()) - 1, cycles_per_fs_) + 1;
    Edge found = nth_edge(n);
    while (found.time < time) [[unlikely]] {
      found = nth_edge(++n);
    }
    return found;
  }
  [[nodiscard]] Cycles cycle_at(Time time) const { return edge_at(time).cycle; }

  /// The edge that comes `cycles` after the first edge at or after `time`.
  [[nodiscard]] Time edge_after(Time time, Cycles cycles = {}) const { return time_of(cycle_at(time) + cycles); }

 private:
  __extension__ using Wide = unsigned __int128;
  /// This mask spares GCC the fix-ups of a signed wide multiplication.
  static constexpr std::uint64_t kPositive = ~std::uint64_t{0} >> 1U;

  static std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>((Wide{a} * b) >> 64U);
  }

  [[nodiscard]] Edge nth_edge(std::uint64_t n) const {
    const Wide fractions = Wide{n} * period_fraction_;
    return {{static_cast<std::int64_t>(n)},
            Time(static_cast<std::int64_t>((n * period_fs_) + static_cast<std::uint64_t>(fractions >> 64U))),
            static_cast<std::uint64_t>(fractions)};
  }

  std::uint64_t period_fs_;
  std::uint64_t period_fraction_;  // in units of 2^-64 fs, rounded up
  std::uint64_t cycles_per_fs_;    // in units of 2^-64, rounded down
};

}  // namespace nicsim::sim
