#include "report/validation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/table.h"

namespace nicsim::report {
namespace {

using Points = std::span<const ValidationRow>;

template <class Predicate>
void add_summary(std::vector<ErrorSummary>& summaries, std::string group, Points rows, const Predicate& belongs) {
  std::vector<double> errors;
  for (const ValidationRow& row : rows) {
    if (belongs(row)) {
      errors.push_back(std::abs(row.error_percent()));
    }
  }
  std::ranges::sort(errors);
  if (const std::size_t count = errors.size(); count > 0) {
    const auto within = static_cast<double>(std::ranges::upper_bound(errors, 10.0) - errors.begin());
    summaries.push_back({std::move(group), count, (errors[(count - 1) / 2] + errors[count / 2]) / 2, errors.back(),
                         100 * within / static_cast<double>(count)});
  }
}

Table summary_table(const Validation& validation) {
  Table table = {{"group", "points", "median error %", "within 10 %", "worst error %"}};
  for (const ErrorSummary& summary : summarise(validation)) {
    table.push_back({summary.group, std::to_string(summary.points), fmt::format("{:.2f}", summary.median_percent),
                     fmt::format("{:.1f} %", summary.within_10_percent), fmt::format("{:.1f}", summary.worst_percent)});
  }
  return table;
}

template <class Predicate>
Table row_table(Points rows, const Predicate& belongs) {
  Table table = {{"case", "platform", "unit", "measured", "simulated", "error %"}};
  for (const ValidationRow& row : rows) {
    if (belongs(row)) {
      table.push_back({row.name(), row.platform, row.unit, fmt::format("{:.5g}", row.measured),
                       fmt::format("{:.5g}", row.simulated), fmt::format("{:+.2f}", row.error_percent())});
    }
  }
  return table;
}

std::string as_markdown(const Table& table) {
  std::string text;
  for (const Cells& cells : table) {
    text += fmt::format("| {} |\n", fmt::join(cells, " | "));
    text += &cells == &table.front() ? fmt::format("|{}|\n", fmt::join(Cells(cells.size(), "---"), "|")) : "";
  }
  return text;
}

/// Cuts the rows into runs of neighbours that agree in a member.
std::vector<Points> group_by(Points rows, std::string ValidationRow::* member) {
  std::vector<Points> groups;
  while (!rows.empty()) {
    const auto end =
        std::ranges::find_if(rows, [&](const ValidationRow& row) { return row.*member != rows.front().*member; });
    groups.emplace_back(rows.begin(), end);
    rows = {end, rows.end()};
  }
  return groups;
}

}  // namespace

std::vector<ErrorSummary> summarise(const Validation& validation) {
  const auto is_predicted = [](const ValidationRow& row) { return !row.is_fitted; };
  std::vector<ErrorSummary> summaries;
  add_summary(summaries, "predicted", validation.rows, is_predicted);
  add_summary(summaries, "predicted: latencies, and rates below 90 % of line rate", validation.rows,
              [](const ValidationRow& row) { return !row.is_fitted && row.is_off_line_rate; });
  add_summary(summaries, "fitted", validation.rows, [](const ValidationRow& row) { return row.is_fitted; });
  for (const Points file : group_by(validation.rows, &ValidationRow::file)) {
    add_summary(summaries, "predicted: " + file.front().file, file, is_predicted);
  }
  return summaries;
}

std::string to_text(const Validation& validation) {
  std::string text;
  for (const bool is_fitted : {true, false}) {
    text += fmt::format(
        "{} points\n{}\n", is_fitted ? "Fitted" : "Predicted",
        format_table(row_table(validation.rows, [&](const ValidationRow& row) { return row.is_fitted == is_fitted; }),
                     "lllrrr"));
  }
  for (const std::string& line : validation.left_out) {
    text += "Left out: " + line + '\n';
  }
  return text + (validation.left_out.empty() ? "" : "\n") + format_table(summary_table(validation), "lrrrr");
}

ValidationPage to_page(const Validation& validation, const std::string& plot_folder) {
  ValidationPage page;
  std::string& text = page.markdown;
  text = "## Errors\n\n" + as_markdown(summary_table(validation));
  text += "\n### Points that are off by more than 10 %\n\n" +
          as_markdown(
              row_table(validation.rows, [](const ValidationRow& row) { return std::abs(row.error_percent()) > 10; }));
  text += "\n### Left out before fitting\n\n";
  for (const std::string& line : validation.left_out) {
    text += "- " + line + ".\n";
  }
  for (const Points file : group_by(validation.rows, &ValidationRow::file)) {
    const std::string& name = file.front().file;
    text += fmt::format("\n## {}\n\nSource: {}.\n{}\n\n", name, file.front().source, validation.setups.at(name));
    std::vector<Panel> panels = group_by(file, &ValidationRow::series);
    std::erase_if(panels, [](Panel series) { return series.size() == 1; });
    if (!panels.empty()) {
      page.plots[name + ".svg"] = to_svg(panels);
      text += fmt::format("![{0}]({1}/{0}.svg)\n", name, plot_folder);
      continue;
    }
    Table table = row_table(file, [](const ValidationRow& /*row*/) { return true; });
    for (std::size_t i = 0; i < table.size(); ++i) {
      table[i].emplace_back(i == 0 ? "role" : file[i - 1].role());
    }
    text += as_markdown(table);
  }
  return page;
}

}  // namespace nicsim::report
