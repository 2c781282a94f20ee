#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace nicsim::sim {

/// An instant or a duration of simulated time.
using Time = std::chrono::duration<std::int64_t, std::femto>;

inline constexpr Time kNever = Time::max();
/// Femtoseconds in 63 bits reach 2.5 hours. The margin lets delays be added without overflow.
inline constexpr Time kLongestRun = std::chrono::hours(1);
/// The smallest step of time.
inline constexpr Time kInstant{1};

constexpr double to_ns(Time time) { return std::chrono::duration<double, std::nano>(time).count(); }

/// A count of clock cycles, or the number of an edge.
struct Cycles {
  std::int64_t count = 0;

  friend constexpr auto operator<=>(Cycles, Cycles) = default;
  friend constexpr Cycles operator+(Cycles a, Cycles b) { return {a.count + b.count}; }
};

struct Frequency {
  std::uint64_t hz = 0;
};

struct BitRate {
  std::uint64_t bps = 0;

  [[nodiscard]] constexpr Frequency byte_rate() const { return {bps / 8}; }
};

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

template <class T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace nicsim::sim
