#pragma once

#include <vector>

#include "report/results.h"
#include "report/validation.h"

namespace nicsim::platforms {

/// The cases of traces/validation whose names hold `filter`, with nothing simulated yet.
class ValidationCases {
 public:
  explicit ValidationCases(std::string_view filter);

  report::Validation validation;
  /// For each case, the row of its run's results that holds the figure.
  std::vector<std::size_t> result_rows;

  void fill(std::size_t row, const report::Figures& figures);

 private:
  struct Reading {
    bool takes_mean = false;
    double line_Gbps = 0;
    /// The clock of a latency that was measured in cycles.
    double clock_MHz = 0;
  };

  std::vector<Reading> readings_;  // by row
};

}  // namespace nicsim::platforms
