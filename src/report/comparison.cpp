#include "report/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json.hpp>
#include <cmath>
#include <map>

#include "config/node_name.h"
#include "report/json.h"
#include "report/results.h"
#include "report/table.h"
#include "sim/error.h"

namespace nicsim::report {
namespace {

namespace json = boost::json;

struct Run {
  std::map<std::string, std::string> settings;
  std::map<std::string, std::string> limits;
  std::map<std::string, double> results, stages, counters;
};

void read_row(const json::object& row, const std::string& prefix, Run& run) {
  for (const auto& [key, value] : row) {
    if (key == "bottleneck") {
      run.limits[prefix + "bottleneck"] = value.as_string();
    } else if (key.ends_with("breakdown_ns")) {
      for (const auto& [stage, time_ns] : value.as_object()) {
        run.stages[prefix + (key.starts_with("slowest") ? "slowest 1%: " : "") + std::string(stage)] =
            time_ns.to_number<double>();
      }
    } else if (value.is_number()) {
      run.results[prefix + std::string(key)] = value.to_number<double>();
    }
  }
}

Run read(const Compared& compared) try {
  const json::object top = json::parse(compared.json).as_object();
  if (top.at("format") != kResultsFormat) {
    throw std::runtime_error("they have a newer format");
  }
  Run run;
  for (const char* key : {"platform", "workload", "seed", "status", "faults"}) {
    run.settings[key] = top.at(key).is_string() ? std::string(top.at(key).get_string()) : json::serialize(top.at(key));
  }
  for (const auto& [key, value] : top.at("options").as_object()) {
    run.settings["--" + std::string(key)] = value.as_string();
  }
  for (const auto& [key, value] : top.at("config").as_object()) {
    run.settings[key] = value.as_string();
  }
  for (const auto& [key, value] : top.at("counters").as_object()) {
    run.counters[key] = value.to_number<double>();
  }
  const json::array& rows = top.at("results").as_array();
  for (const json::value& row : rows) {
    const json::value* name = row.as_object().if_contains("name");
    read_row(row.as_object(),
             rows.size() == 1  ? ""
             : name != nullptr ? std::string(name->as_string()) + ": "
                               : json::serialize(row.at("size_B")) + " B: ",
             run);
  }
  return run;
} catch (const std::exception& error) {
  throw sim::InputError(
      fmt::format("{}: these are not the results of one nicsim run ({})", compared.label, error.what()));
}

/// A key that only one run gives for each node is compared with the other run's value for all nodes.
json::array differing_texts(const std::map<std::string, std::string>& first,
                            const std::map<std::string, std::string>& second) {
  const auto value_in = [](const std::map<std::string, std::string>& texts, const std::string& key) {
    const std::string for_all(sim::NodeKey(key).key);
    return texts.contains(key) ? texts.at(key) : texts.contains(for_all) ? texts.at(for_all) : "-";
  };
  std::map<std::string, std::string> all = first;
  all.insert(second.begin(), second.end());
  json::array rows;
  for (const auto& [key, unused] : all) {
    if (!all.contains("node0." + key) && value_in(first, key) != value_in(second, key)) {
      rows.emplace_back(
          json::object{{"name", key}, {"first", value_in(first, key)}, {"second", value_in(second, key)}});
    }
  }
  return rows;
}

enum class Rank : std::uint8_t { by_difference, by_ratio, by_significance };

json::array differing_numbers(const std::map<std::string, double>& first, const std::map<std::string, double>& second,
                              Rank rank) {
  std::map<std::string, std::pair<double, double>> both;
  for (const auto& [key, value] : first) {
    both[key].first = value;
  }
  for (const auto& [key, value] : second) {
    both[key].second = value;
  }
  std::vector<std::pair<double, std::string>> ranked;
  for (const auto& [key, values] : both) {
    const double difference = std::abs(values.second - values.first);
    const double larger = std::max(values.first, values.second);
    // A counter that is not there has counted nothing. A result that is not there is not 0.
    if (difference > 1e-9 * larger &&
        (rank == Rank::by_significance || (first.contains(key) && second.contains(key)))) {
      // A counter that goes from 0 to 1 matters less than one that goes from 1,000 to 2,000.
      ranked.emplace_back(rank == Rank::by_difference
                              ? -difference
                              : -difference / larger * (rank == Rank::by_ratio ? 1 : std::log1p(difference)),
                          key);
    }
  }
  std::ranges::sort(ranked);
  json::array rows;
  for (const auto& [order, key] : ranked) {
    rows.emplace_back(json::object{{"name", key}, {"first", both[key].first}, {"second", both[key].second}});
  }
  return rows;
}

Cells cells_of(const json::value& row) {
  const std::string name(row.at("name").as_string());
  if (row.at("first").is_string()) {
    return {"  " + name, std::string(row.at("first").get_string()), std::string(row.at("second").get_string())};
  }
  const double first = row.at("first").as_double();
  const double second = row.at("second").as_double();
  const auto shown = [](double value) {
    return std::abs(value) >= 1e5 ? fmt::format("{:.0f}", value) : fmt::format("{:.5g}", value);
  };
  return {"  " + name, shown(first), shown(second), (second > first ? "+" : "") + shown(second - first),
          first > 0 ? fmt::format("{:+.1f} %", 100 * (second / first - 1)) : ""};
}

}  // namespace

std::string compare(const Compared& first, const Compared& second, std::size_t most_counters, bool as_json) {
  const Run a = read(first);
  const Run b = read(second);
  json::array results = differing_texts(a.limits, b.limits);
  std::ranges::copy(differing_numbers(a.results, b.results, Rank::by_ratio), std::back_inserter(results));
  json::array counters = differing_numbers(a.counters, b.counters, Rank::by_significance);
  const std::size_t left_out = counters.size() - std::min(counters.size(), most_counters);
  counters.resize(counters.size() - left_out);
  json::object sections = {{"settings", differing_texts(a.settings, b.settings)},
                           {"results", std::move(results)},
                           {"stages_ns", differing_numbers(a.stages, b.stages, Rank::by_difference)},
                           {"counters", std::move(counters)}};
  if (as_json) {
    sections.insert({{"format", kResultsFormat}, {"further_counters", left_out}});
    return pretty(sections);
  }
  Table table = {{"", first.label, second.label, "change"}};
  for (const auto& [title, rows] : sections) {
    if (!rows.as_array().empty()) {
      table.push_back({std::string(title)});
    }
    std::ranges::transform(rows.as_array(), std::back_inserter(table), cells_of);
  }
  return table.size() == 1 && left_out == 0
             ? "The runs do not differ.\n"
             : format_table(table, "lrrrr") + (left_out > 0 ? fmt::format("  and {} more counters\n", left_out) : "");
}

}  // namespace nicsim::report
