#pragma once

#include <cstdint>

namespace nicsim::sim {

/// The SplitMix64 finaliser: nearby inputs give unrelated outputs.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBULL;
  return value ^ (value >> 31U);
}

/// The seed of one of a seed's numbered streams. With `seed + stream`, neighbouring seeds would share their streams.
constexpr std::uint64_t derive_seed(std::uint64_t seed, std::uint64_t stream) {
  return scramble(scramble(seed) + stream);
}

/// Seeded numbers that are the same with every standard library, unlike the standard distributions.
class Random {
 public:
  /// Generators with one seed and different streams are independent.
  explicit constexpr Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(derive_seed(seed, stream)) {}

  constexpr std::uint64_t next() { return scramble(state_ += 0x9E3779B97F4A7C15ULL); }
  constexpr std::uint64_t below(std::uint64_t limit) { return next() % limit; }
  /// A number that is at least 0 and less than 1.
  constexpr double fraction() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  constexpr bool chance(double probability) { return fraction() < probability; }

 private:
  std::uint64_t state_;
};

}  // namespace nicsim::sim
