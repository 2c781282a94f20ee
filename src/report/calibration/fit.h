#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/quantity.h"

namespace nicsim::calibration {

/// A parameter that may move within bounds. Values are in the base unit of its dimension.
struct Knob {
  std::string key;
  sim::Dimension dimension{};
  double value = 0;
  double least = 0;
  double most = 0;

  /// The value to three digits, which keeps a fitted value readable and lets equal ones be found again.
  [[nodiscard]] std::string text() const;
  /// A step that is large enough for a change to show through polls and clock edges.
  [[nodiscard]] double step() const;
};

/// The log of simulated over measured, for each point that is fitted, with these knobs.
using Residuals = std::function<std::vector<double>(const std::vector<Knob>&)>;

struct Fit {
  std::vector<Knob> knobs;
  /// The root of the mean square of the residuals.
  double error = 0;
};

double root_mean_square(const std::vector<double>& residuals);

/// Fits by MINPACK's Levenberg-Marquardt. A knob that the points say nothing about stays near where it began.
Fit fit(const std::vector<Knob>& start, const Residuals& residuals);

struct Blindness {
  /// Knobs that move no point.
  std::vector<std::string> unseen;
  /// Knobs whose effect a change of the others can make up for.
  std::vector<std::string> confounded;
};

Blindness find_blindness(const std::vector<Knob>& knobs, const Residuals& residuals);

}  // namespace nicsim::calibration
