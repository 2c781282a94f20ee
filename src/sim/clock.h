#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "sim/units.h"

namespace nicsim::sim {

/// A clock domain as arithmetic. Edge n is at floor(n / frequency) femtoseconds, so nothing drifts,
/// nothing ticks while the domain is idle, and no conversion divides.
class Clock {
 public:
  explicit Clock(Frequency frequency)
      : period_fs_(kSecond_fs / frequency.hz),
        period_fraction_(
            static_cast<std::uint64_t>(divide_up(Wide{kSecond_fs % frequency.hz} << 64U, Wide{frequency.hz}))),
        shift_(static_cast<unsigned>(std::bit_width(period_fs_ - 1)) - 1),
        reciprocal_(static_cast<std::uint64_t>(is_whole() ? divide_up(Wide{1} << (64U + shift_), Wide{period_fs_})
                                                          : (Wide{frequency.hz} << 64U) / kSecond_fs)) {}

  /// An edge, or the distance between two. Adding two is exact, and needs no multiplication.
  struct Edge {
    Time time{};
    std::uint64_t fraction = 0;  // what `time` leaves out, in units of 2^-64 fs

    friend Edge operator+(const Edge& a, const Edge& b) {
      const std::uint64_t fraction = a.fraction + b.fraction;
      return {a.time + b.time + Time(fraction < b.fraction ? 1 : 0), fraction};
    }
  };

  /// Whether the period is a whole number of femtoseconds, which makes every conversion cheaper.
  [[nodiscard]] bool is_whole() const { return period_fraction_ == 0; }

  [[nodiscard]] Edge edge(Cycles cycles) const {
    return nth_edge(static_cast<std::uint64_t>(cycles.count) & kPositive);
  }

  /// The time of an edge, which is also the length of that many cycles.
  [[nodiscard]] Time time_of(Cycles cycles) const { return edge(cycles).time; }

  /// The first edge at or after `time`, which is not negative.
  [[nodiscard]] Cycles cycle_at(Time time) const {
    return {static_cast<std::int64_t>(is_whole() ? whole_cycle_at(time) : find_edge(time).first)};
  }
  [[nodiscard]] Edge edge_at(Time time) const {
    return is_whole() ? Edge{whole_edge_after(time)} : find_edge(time).second;
  }

  /// The edge that comes `cycles` after the first edge at or after `time`.
  [[nodiscard]] Time edge_after(Time time, Cycles cycles = {}) const {
    return is_whole() ? whole_edge_after(time, cycles) : (find_edge(time).second + edge(cycles)).time;
  }

  /// A cheaper `edge_after`, for a clock that `is_whole`.
  [[nodiscard]] Time whole_edge_after(Time time, Cycles cycles = {}) const {
    return Time(
        static_cast<std::int64_t>((whole_cycle_at(time) + static_cast<std::uint64_t>(cycles.count)) * period_fs_));
  }

 private:
  __extension__ using Wide = unsigned __int128;
  static constexpr std::uint64_t kSecond_fs = std::femto::den;
  /// This mask spares GCC the fix-ups of a signed wide multiplication.
  static constexpr std::uint64_t kPositive = ~std::uint64_t{0} >> 1U;

  static std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>((Wide{a} * b) >> 64U);
  }

  [[nodiscard]] Edge nth_edge(std::uint64_t n) const {
    const Wide fractions = Wide{n} * period_fraction_;
    return {Time(static_cast<std::int64_t>((n * period_fs_) + static_cast<std::uint64_t>(fractions >> 64U))),
            static_cast<std::uint64_t>(fractions)};
  }

  [[nodiscard]] std::uint64_t whole_cycle_at(Time time) const {
    return multiply_high(static_cast<std::uint64_t>(time.count()) + period_fs_ - 1, reciprocal_) >> shift_;
  }

  [[nodiscard]] std::pair<std::uint64_t, Edge> find_edge(Time time) const {
    // The estimate is never too high, and seldom too low.
    std::uint64_t n = time > Time{} ? multiply_high(static_cast<std::uint64_t>(time.count()) - 1, reciprocal_) + 1 : 0;
    Edge found = nth_edge(n);
    while (found.time < time) [[unlikely]] {
      found = nth_edge(++n);
    }
    return {n, found};
  }

  std::uint64_t period_fs_;
  std::uint64_t period_fraction_;  // in units of 2^-64 fs, rounded up
  unsigned shift_;
  /// Cycles in a femtosecond. For a whole period it is in units of 2^-(64 + shift) and rounded up, which divides any
  /// time exactly. Otherwise it is in units of 2^-64 and rounded down.
  std::uint64_t reciprocal_;
};

}  // namespace nicsim::sim
