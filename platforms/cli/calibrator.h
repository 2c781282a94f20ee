#pragma once

#include <map>

#include "config/arguments.h"
#include "report/calibration/fit.h"
#include "report/calibration/perftest_log.h"
#include "report/results.h"

namespace nicsim::cli {

/// The parameters that `calibrate` fits: each `KEY=LEAST..MOST` of `asked`, then those of the usual latencies that the
/// platform takes and the user has neither set nor bounded. Throws an InputError.
std::vector<calibration::Knob> knobs_of(const std::string& platform, const Words& overrides, const Words& asked);

/// Fits a platform to measurements: its knobs, and the discrete causes that explain them better.
class Calibrator {
 public:
  struct Point {
    calibration::Measurement measured;
    bool is_fitted = true;
    /// After `nicsim run PLATFORM`.
    Words words{};
  };

  struct Cause {
    /// KEY=VALUE.
    std::string setting;
    double error_without = 0;
    double error_with = 0;
    /// Other settings that explain the points about as well.
    Words alike{};
  };

  /// Of each test with three or more sizes, every second size is kept back. Throws an InputError for a
  /// measurement that the platform cannot run.
  Calibrator(std::string platform, Words overrides, const std::vector<calibration::Measurement>& measurements);

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }

  void run(const std::vector<calibration::Knob>& start);
  [[nodiscard]] const std::vector<Cause>& causes() const { return causes_; }
  [[nodiscard]] const calibration::Fit& result() const { return fit_; }
  [[nodiscard]] const calibration::Blindness& blindness() const { return blindness_; }

  /// For each point, in its own unit: with the platform as it was given, and as it has been fitted.
  std::vector<double> before() { return simulate({}, false); }
  std::vector<double> after() { return simulate(settings_of(fit_.knobs, {}), false); }

 private:
  /// The words after `nicsim run`.
  [[nodiscard]] Words run_of(const Point& point, const Words& settings) const;
  std::vector<double> simulate(const Words& settings, bool only_fitted);
  [[nodiscard]] Words settings_of(const std::vector<calibration::Knob>& knobs, const std::string& cause) const;
  calibration::Residuals residuals_with(const std::string& cause);
  [[nodiscard]] Words candidates() const;
  bool find_cause(const std::vector<calibration::Knob>& start);

  std::string platform_;
  Words overrides_;
  std::vector<Point> points_;
  std::vector<Cause> causes_;
  calibration::Fit fit_;
  calibration::Blindness blindness_;
  std::map<Words, report::Figures> simulated_;
};

}  // namespace nicsim::cli
