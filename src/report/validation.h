#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace nicsim::report {

/// One published figure, and what the model makes of it.
struct ValidationRow {
  std::string file;
  std::string series;
  std::string platform;
  std::string source;
  /// The words after `nicsim run`.
  std::string command;
  std::string x_label;
  std::string unit;
  std::uint64_t x = 0;
  bool is_fitted = false;
  /// The figure is a latency, or a rate below 90 % of its link's, so arithmetic alone does not give it.
  bool is_off_line_rate = true;
  double measured = 0;
  double simulated = 0;
  /// Where the figure is in the results of the command: in which row, and for a latency whether it is the mean.
  std::size_t result_row = 0;
  bool takes_mean = false;
  /// The rate of the link, and the clock of a latency that was measured in cycles.
  double line_Gbps = 0, clock_MHz = 0;

  [[nodiscard]] std::string name() const { return file + ": " + series + ", " + std::to_string(x); }
  [[nodiscard]] const char* role() const { return is_fitted ? "fitted" : "predicted"; }
  [[nodiscard]] double error_percent() const { return 100 * (simulated - measured) / measured; }
};

struct Validation {
  /// The rows of one file are adjacent, and within it those of one series.
  std::vector<ValidationRow> rows;
  /// The description of each file's set-up.
  std::map<std::string, std::string> setups;
  /// Each published figure that is not a case, with the reason.
  std::vector<std::string> left_out;
};

/// The size of the errors in a group of points.
struct ErrorSummary {
  std::string group;
  std::size_t points = 0;
  double median_percent = 0;
  double worst_percent = 0;
  double within_10_percent = 0;  // the share of the points, in per cent
};

/// All predicted points, those off the line rate, and the fitted ones; then the predicted points of each file.
std::vector<ErrorSummary> summarise(const Validation& validation);

std::string to_text(const Validation& validation);
std::string to_json(const Validation& validation);

/// One series, of at least two points in order of x.
using Panel = std::span<const ValidationRow>;
/// Draws measured points and a simulated line, over a logarithmic x axis and a y axis that begins at 0. The panels
/// stand three to a row, under one legend. It is in plot.cpp.
std::string to_svg(std::span<const Panel> panels);

/// The generated part of the validation page, and by file name the plots that it shows from `plot_folder`.
struct ValidationPage {
  std::string markdown;
  std::map<std::string, std::string> plots;
};
ValidationPage to_page(const Validation& validation, const std::string& plot_folder);

}  // namespace nicsim::report
