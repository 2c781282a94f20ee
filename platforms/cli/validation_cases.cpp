#include "platforms/cli/validation_cases.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "platforms/builder/shipped.h"
#include "sim/error.h"

namespace nicsim::platforms {
namespace {

bool lists(const toml::table& series, std::string_view key, std::uint64_t x) {
  const toml::array* list = series[key].as_array();
  return list != nullptr &&
         std::ranges::any_of(*list, [&](const toml::node& item) { return item.value<std::uint64_t>() == x; });
}

std::string text(const toml::table& table, std::string_view key) { return table[key].value<std::string>().value(); }

}  // namespace

ValidationCases::ValidationCases(std::string_view filter) {
  for (const ShippedFile& shipped : shipped_cases()) {
    const toml::table file = toml::parse(shipped.toml);
    validation.setups[std::string(shipped.name)] = text(file, "setup");
    for (const toml::node& node : *file["series"].as_array()) {
      const toml::table& series = *node.as_table();
      for (const toml::node& item : *series["points"].as_array()) {
        // A point is x, perhaps a second value for the command, and the figure.
        const toml::array& point = *item.as_array();
        report::ValidationRow row{std::string(shipped.name),
                                  text(series, "name"),
                                  text(file, "platform"),
                                  text(file, "source"),
                                  {},
                                  text(series, "x"),
                                  text(series, "unit"),
                                  point[0].value<std::uint64_t>().value()};
        row.command = row.platform + ' ' + fmt::format(fmt::runtime(text(series, "run")), row.x, point[1].value_or(0));
        row.is_fitted = lists(series, "fitted", row.x);
        row.measured = point.back().value<double>().value();
        if (row.name().find(filter) == std::string::npos) {
          continue;
        }
        if (lists(series, "left_out", row.x)) {
          validation.left_out.push_back(
              fmt::format("{} ({} {}). {}", row.name(), row.measured, row.unit, text(series, "why")));
        } else {
          validation.rows.push_back(std::move(row));
          readings_.push_back(
              {series["column"] == "t_avg_us", series["line_Gbps"].value_or(0.0), series["clock_MHz"].value_or(0.0)});
          result_rows.push_back(series["row"].value_or(std::size_t{0}));
        }
      }
    }
  }
}

void ValidationCases::fill(std::size_t row, const report::Figures& figures) {
  const Reading& reading = readings_.at(row);
  report::ValidationRow& filled = validation.rows.at(row);
  const double time_us = reading.takes_mean ? figures.mean_us : figures.typical_us;
  const std::map<std::string, double> by_unit = {{"Gb/s", figures.bandwidth_Gbps},
                                                 {"GB/s", figures.bandwidth_Gbps / 8},
                                                 {"Mpps", figures.message_rate_Mpps},
                                                 {"us", time_us},
                                                 {"ns", 1000 * time_us},
                                                 {"%", 100 * figures.share},
                                                 {"cycles", time_us * reading.clock_MHz}};
  filled.simulated = by_unit.at(filled.unit);
  const double measured_Gbps = figures.bandwidth_Gbps * filled.measured / filled.simulated;
  filled.is_off_line_rate = time_us > 0 || measured_Gbps < 0.9 * reading.line_Gbps;
}

}  // namespace nicsim::platforms
