#pragma once

#include <algorithm>
#include <cmath>

#include "sim/random.h"

namespace nicsim::sim {

/// Ranks from 0 to count - 1, where rank k comes in proportion to (k + 1)^-exponent. It needs no table:
/// this is rejection-inversion, by Hormann and Derflinger (ACM TOMACS 6(3), 1996).
class Zipf {
 public:
  Zipf(std::uint64_t count, double exponent)
      : count_(static_cast<double>(count)), exponent_(exponent), low_(area(1.5) - 1), high_(area(count_ + 0.5)) {}

  std::uint64_t draw(Random& random) const {
    while (true) {
      const double drawn = high_ + (random.fraction() * (low_ - high_));
      const double rank = std::clamp(std::round(inverse_area(drawn)), 1.0, count_);
      if (drawn >= area(rank + 0.5) - std::pow(rank, -exponent_)) {
        return static_cast<std::uint64_t>(rank) - 1;
      }
    }
  }

 private:
  /// The area under t^-exponent from 1 to `x`.
  [[nodiscard]] double area(double x) const {
    return exponent_ == 1 ? std::log(x) : std::expm1((1 - exponent_) * std::log(x)) / (1 - exponent_);
  }
  [[nodiscard]] double inverse_area(double y) const {
    return std::exp(exponent_ == 1 ? y : std::log1p(std::max(-1.0, (1 - exponent_) * y)) / (1 - exponent_));
  }

  double count_;
  double exponent_;
  double low_;
  double high_;
};

}  // namespace nicsim::sim
