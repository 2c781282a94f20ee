#include <fmt/format.h>

#include <algorithm>
#include <boost/json.hpp>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <sstream>

#include "config/input_file.h"
#include "config/toml_file.h"
#include "platforms/builder/design.h"
#include "platforms/builder/shipped.h"
#include "platforms/cli/calibrator.h"
#include "platforms/cli/commands.h"
#include "report/json.h"
#include "report/output_file.h"
#include "report/table.h"

namespace nicsim::cli {
namespace {

namespace fs = std::filesystem;
using calibration::Knob;

std::string quoted(const std::string& text) {
  std::ostringstream stream;
  const toml::value value(text);
  stream << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string platform_text(const std::string& platform, const fs::path& file, const Words& overrides,
                          const Calibrator& calibrator) {
  const bool is_shipped =
      std::ranges::count(platforms::shipped_platforms(), sim::normalised(platform), &platforms::ShippedFile::name) > 0;
  const std::string base =
      is_shipped ? sim::normalised(platform) : "./" + fs::relative(platform, fs::absolute(file).parent_path()).string();
  std::map<std::string, std::string> lines;
  const auto add = [&](const std::string& setting, const char* origin) {
    const std::string key = sim::normalised(setting.substr(0, setting.find('=')));
    lines[key] = fmt::format("{}{} = {}\n", key, origin, quoted(setting.substr(setting.find('=') + 1)));
  };
  for (const std::string& setting : overrides) {
    add(setting, "");
  }
  for (const Calibrator::Cause& cause : calibrator.causes()) {
    add(cause.setting, ".fitted");
  }
  for (const Knob& knob : calibrator.result().knobs) {
    add(knob.key + '=' + knob.text(), ".fitted");
  }
  std::string text = fmt::format("format = 1\nextends = {}\ndescription = {}\n\n", quoted(base),
                                 quoted(platform + ", fitted to the output of perftest"));
  for (const auto& [key, line] : lines) {
    text += line;
  }
  return text;
}

struct Outcome {
  boost::json::array rows;
  report::Table table = {{"point", "workload", "size_B", "unit", "measured", "before", "after", "error %", "role"}};
  std::vector<double> errors_percent;  // of the points that were kept back
  double worst_fitted_percent = 0;
};

Outcome judge(Calibrator& calibrator) {
  const std::vector before = calibrator.before();
  const std::vector after = calibrator.after();
  Outcome outcome;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const auto& [row, is_fitted, words] = calibrator.points()[i];
    const double scale = row.is_latency() ? 1 : static_cast<double>(row.size_B) * 8 / 1000;
    const double error_percent = 100 * (after[i] / row.value - 1);
    const char* unit = row.is_latency() ? "us" : "Gb/s";
    const char* role = is_fitted ? "fitted" : "predicted";
    const auto shown = [&](double value) { return fmt::format("{:.4g}", value * scale); };
    outcome.table.push_back({row.where, row.workload, std::to_string(row.size_B), unit, shown(row.value),
                             shown(before[i]), shown(after[i]), fmt::format("{:+.2f}", error_percent), role});
    outcome.rows.emplace_back(boost::json::object{{"point", row.where},
                                                  {"workload", row.workload},
                                                  {"run", shell_line(words)},
                                                  {"size_B", row.size_B},
                                                  {"unit", unit},
                                                  {"role", role},
                                                  {"measured", row.value * scale},
                                                  {"before", before[i] * scale},
                                                  {"simulated", after[i] * scale},
                                                  {"error_percent", error_percent}});
    if (is_fitted) {
      outcome.worst_fitted_percent = std::max(outcome.worst_fitted_percent, std::abs(error_percent));
    } else {
      outcome.errors_percent.push_back(std::abs(error_percent));
    }
  }
  std::ranges::sort(outcome.errors_percent);
  return outcome;
}

/// Says how rows were read, where the table does not show it.
Words readings_of(const Calibrator& calibrator) {
  using calibration::Measurement;
  Words lines;
  const auto tell = [&](std::string_view reading, const auto& applies) {
    Words places;
    for (const Calibrator::Point& point : calibrator.points()) {
      if (applies(point.measured)) {
        places.push_back(point.measured.where);
      }
    }
    if (!places.empty()) {
      lines.push_back(fmt::format("{}{}: {}", places.front(),
                                  places.size() > 1 ? fmt::format(" and {} more", places.size() - 1) : "", reading));
    }
  };
  for (const auto& meaning : {std::pair{"--memory", "the buffers of both ends are simulated in GPU memory."},
                              {"--write_with_imm", "each message is simulated as a WRITE with immediate."},
                              {"--send_with_imm", "each message is simulated as a SEND with immediate."},
                              {"--loopback", "both ends have one address, so the run is simulated in loopback."}}) {
    tell(meaning.second, [&](const Measurement& row) { return row.options.contains(meaning.first); });
  }
  tell("the link is InfiniBand, and is simulated as RoCEv2, whose longer headers lower the rate of the line.",
       [](const Measurement& row) { return row.is_infiniband; });
  tell("a server does not print the depth of its client's send queue, so perftest's default is taken.",
       [](const Measurement& row) {
         return row.end.is_server && !row.is_latency() && !row.options.contains("--tx-depth");
       });
  return lines;
}

Words findings_of(const Calibrator& calibrator, const Outcome& outcome) {
  Words lines = readings_of(calibrator);
  for (const Calibrator::Cause& cause : calibrator.causes()) {
    lines.push_back(fmt::format(
        "{} fits better than any latency: the error falls from {:.1f} % to {:.1f} %.{}", cause.setting,
        100 * cause.error_without, 100 * cause.error_with,
        cause.alike.empty() ? "" : fmt::format(" The logs cannot tell it from {}.", fmt::join(cause.alike, " or "))));
  }
  for (const Knob& knob : calibrator.result().knobs) {
    const bool is_at_bound = knob.value <= knob.least || knob.value >= knob.most;
    lines.push_back(fmt::format("{}={}{}", knob.key, knob.text(),
                                is_at_bound ? ", at its bound: something else may be the cause" : ""));
  }
  if (const Words& keys = calibrator.blindness().confounded; !keys.empty()) {
    lines.push_back(
        fmt::format("The logs cannot tell {} apart{}. Latencies of both WRITE and READ, with a message rate, would.",
                    fmt::join(keys, ", "), keys.size() == 1 ? " from the others" : ""));
  }
  if (const Words& keys = calibrator.blindness().unseen; !keys.empty()) {
    lines.push_back(
        fmt::format("The logs say nothing about {}, which the file leaves as it was.", fmt::join(keys, ", ")));
  }
  const std::vector<double>& errors = outcome.errors_percent;
  lines.push_back(
      errors.empty()
          ? "No point was kept back, so nothing tests this fit. Give three sizes or more, as perftest's -a does."
          : fmt::format("On the points that were not fitted ({}), the median error is {:.2f} % and the worst {:.2f} %.",
                        errors.size(), errors[errors.size() / 2], errors.back()));
  if (outcome.worst_fitted_percent > 10) {
    lines.push_back(fmt::format(
        "A fitted point is off by {:.0f} %: this platform does not explain the logs. Do not trust the file there.",
        outcome.worst_fitted_percent));
  }
  return lines;
}

}  // namespace

int calibrate_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim calibrate PLATFORM LOG... [options]\n\n"
      "Fits the posting time, the link's delay and PCIe's latency to the output of perftest, as text or JSON.\n"
      "It also tries other lanes, generations, MPS, link rates and routes to the GPU, and writes a platform file.",
      {"PLATFORM", "LOG..."});
  Words overrides;
  Words asked;
  std::string file = "calibrated.toml";
  bool is_json = false;
  arguments.text("out", "FILE", file, "The platform file to write (calibrated.toml)");
  arguments.repeated("set", "KEY=VALUE", overrides, "What you know of the machine. It is not fitted");
  arguments.repeated("fit", "KEY=A..B", asked, "Also fit this parameter, within these bounds");
  arguments.flag("json", is_json, "Print the points and the findings as JSON");
  const Words operands = arguments.parse(words);
  platforms::Design(operands.front(), overrides).require_nics("calibrate");
  const std::vector<Knob> knobs = knobs_of(operands.front(), overrides, asked);
  std::vector<calibration::Measurement> measurements;
  for (const std::string& log : std::span(operands).subspan(1)) {
    std::ranges::move(calibration::parse_log(sim::read_input(log, "a log", 16), log), std::back_inserter(measurements));
  }
  measurements = calibration::merge_ends(std::move(measurements));
  sim::refuse_if(measurements.size() > calibration::kMostFittedRows,
                 "the logs have {} rows, and the limit is {}; give fewer", measurements.size(),
                 calibration::kMostFittedRows);
  sim::refuse_if(fs::exists(file) || !fs::is_directory(fs::absolute(file).parent_path()),
                 "{} {}; name another file with --out", file,
                 fs::exists(file) ? "is already there" : "is in no folder that exists");
  Calibrator calibrator(operands.front(), overrides, measurements);
  calibrator.before();
  calibrator.run(knobs);
  Outcome outcome = judge(calibrator);
  const Words findings = findings_of(calibrator, outcome);
  report::write_whole_file(file, platform_text(operands.front(), file, overrides, calibrator));
  std::cout << (is_json ? report::pretty(boost::json::object{{"format", report::kResultsFormat},
                                                             {"file", file},
                                                             {"rows", std::move(outcome.rows)},
                                                             {"findings", boost::json::value_from(findings)}})
                        : fmt::format("{}\n{}\nWrote {}.\n", report::format_table(outcome.table, "llrlrrrrl"),
                                      fmt::join(findings, "\n"), file));
  return kSucceeded;
}

}  // namespace nicsim::cli
