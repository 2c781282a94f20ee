#include <fmt/format.h>
#include <toml++/toml.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "config/input_file.h"
#include "config/quantity.h"
#include "platforms/builder/shipped.h"
#include "platforms/cli/commands.h"
#include "platforms/cli/processes.h"
#include "report/output_file.h"
#include "report/validation.h"

namespace nicsim::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGeneratedFrom = "<!-- From here on, nicsim validate --docs writes this page. -->\n";

bool lists(const toml::table& series, std::string_view key, std::uint64_t x) {
  const toml::array* list = series[key].as_array();
  return list != nullptr &&
         std::ranges::any_of(*list, [&](const toml::node& item) { return item.value<std::uint64_t>() == x; });
}

std::string text_in(const toml::table& table, std::string_view key) { return table[key].value<std::string>().value(); }

/// The cases of traces/validation whose names hold `filter`, with nothing simulated yet.
report::Validation read_cases(std::string_view filter) {
  report::Validation validation;
  for (const platforms::ShippedFile& shipped : platforms::shipped_cases()) {
    const toml::table file = toml::parse(shipped.toml);
    validation.setups[std::string(shipped.name)] = text_in(file, "setup");
    for (const toml::node& node : *file["series"].as_array()) {
      const toml::table& series = *node.as_table();
      for (const toml::node& item : *series["points"].as_array()) {
        // A point is x, perhaps a second value for the command, and the figure.
        const toml::array& point = *item.as_array();
        report::ValidationRow row{std::string(shipped.name),
                                  text_in(series, "name"),
                                  text_in(file, "platform"),
                                  text_in(file, "source"),
                                  {},
                                  text_in(series, "x"),
                                  text_in(series, "unit"),
                                  point[0].value<std::uint64_t>().value()};
        row.command =
            row.platform + ' ' + fmt::format(fmt::runtime(text_in(series, "run")), row.x, point[1].value_or(0));
        row.is_fitted = lists(series, "fitted", row.x);
        row.measured = point.back().value<double>().value();
        row.result_row = series["row"].value_or(std::size_t{0});
        row.takes_mean = series["column"] == "t_avg_us";
        row.line_Gbps = series["line_Gbps"].value_or(0.0);
        row.clock_MHz = series["clock_MHz"].value_or(0.0);
        if (row.name().find(filter) == std::string::npos) {
          continue;
        }
        if (lists(series, "left_out", row.x)) {
          validation.left_out.push_back(
              fmt::format("{} ({} {}). {}", row.name(), row.measured, row.unit, text_in(series, "why")));
        } else {
          validation.rows.push_back(std::move(row));
        }
      }
    }
  }
  return validation;
}

void fill_in(report::ValidationRow& row, const report::Figures& figures) {
  const double time_us = row.takes_mean ? figures.mean_us : figures.typical_us;
  const std::map<std::string, double> by_unit = {{"Gb/s", figures.bandwidth_Gbps},
                                                 {"GB/s", figures.bandwidth_Gbps / 8},
                                                 {"Mpps", figures.message_rate_Mpps},
                                                 {"us", time_us},
                                                 {"ns", 1000 * time_us},
                                                 {"%", 100 * figures.share},
                                                 {"cycles", time_us * row.clock_MHz}};
  row.simulated = by_unit.at(row.unit);
  const double measured_Gbps = figures.bandwidth_Gbps * row.measured / row.simulated;
  row.is_off_line_rate = time_us > 0 || measured_Gbps < 0.9 * row.line_Gbps;
}

/// The part of a page that stays, up to and with its marker.
std::string written_part(const std::string& path) {
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  const std::size_t marker = page.view().find(kGeneratedFrom);
  sim::refuse_if(marker == std::string::npos, "--docs {}: name a page that has the line {}", path,
                 kGeneratedFrom.substr(0, kGeneratedFrom.size() - 1));
  return page.str().substr(0, marker + kGeneratedFrom.size());
}

void write_docs(const fs::path& path, const std::string& head, const report::Validation& validation) {
  const fs::path folder = path.parent_path() / path.stem();
  const report::ValidationPage page = report::to_page(validation, path.stem());
  fs::create_directories(folder);
  for (const auto& [name, svg] : page.plots) {
    report::write_whole_file(folder / name, svg);
  }
  report::write_whole_file(path, head + '\n' + page.markdown);
}

}  // namespace

int validate_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim validate [options]\n\nRuns the cases that were measured on real hardware, and prints the model's "
      "errors.",
      {});
  bool is_json = false;
  std::string filter;
  std::string docs;
  Words overrides;
  arguments.flag("json", is_json, "Print the rows as JSON, each with its source and its command");
  arguments.text("only", "TEXT", filter, "Run the cases whose names hold this");
  arguments.repeated("set", "KEY=VALUE", overrides, "Change a parameter in every case");
  arguments.text("docs", "PAGE", docs, "Also rewrite the generated part of docs/trust/validation.md, and its plots");
  arguments.parse(words);
  sim::refuse_if(!docs.empty() && (!filter.empty() || !overrides.empty()),
                 "--docs publishes every case as shipped; leave out --only and --set");
  const std::string head = docs.empty() ? "" : written_part(docs);
  report::Validation validation = read_cases(filter);
  sim::refuse_if(validation.rows.empty(), "--only: no case has '{}' in its name; try cx5, pciebench or shuhai", filter);
  std::vector<Words> runs;
  std::vector<std::size_t> result_rows;
  for (report::ValidationRow& row : validation.rows) {
    Words& run = runs.emplace_back(sim::split(row.command, ' '));
    for (const std::string& assignment : overrides) {
      run.insert(run.end(), {"--set", assignment});
    }
    row.command = fmt::to_string(fmt::join(run, " "));
    result_rows.push_back(row.result_row);
  }
  const std::vector figures = simulate_all(runs, OnFailure::stop, result_rows);
  for (std::size_t row = 0; row < figures.size(); ++row) {
    fill_in(validation.rows[row], figures[row]);
  }
  if (!docs.empty()) {
    write_docs(docs, head, validation);
  }
  std::cout << (is_json ? report::to_json(validation) : report::to_text(validation));
  return kSucceeded;
}

}  // namespace nicsim::cli
