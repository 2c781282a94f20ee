#include <boost/json.hpp>

#include "tests/support/random_runs.h"

namespace nicsim::test {
namespace {

namespace json = boost::json;

/// A run that spins is ended by its limit of CPU time, which leaves room for the sanitizers.
Outcome run_within_limit(const std::string& command) { return shell("ulimit -t 60; exec " + command); }

/// A legal design may fail, if the report names the limit that it ran into.
bool names_its_cause(const json::value& report) {
  const auto has_any = [](const json::value& member, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [text = json::serialize(member)](std::string_view word) {
      return text.find(word) != std::string::npos;
    });
  };
  // Nothing resends a datagram, and a watchdog's reset ends all that was under way.
  if (has_any(report.at("waits"), {"udp.dropped", "watchdog reset", "never evicts"})) {
    return true;
  }
  return !has_any(report.at("error"), {"wrong data", "is missing", "nothing can move"}) &&
         has_any(report.at("error"), {"RETRY_EXC_ERR", "undeliverable", "timeout", "timed out", "raise ", "hour",
                                      "not align", "bad address"});
}

/// What one direction of the NIC's slot carries with no headers, by the line codes of the PCIe Base Specification.
double slot_Gbps(const json::object& config) {
  const auto setting = [&](const std::string& name) {
    const int own = std::stoi(config.at("pcie.nic0." + name).as_string().c_str());
    return own != 0 ? own : std::stoi(config.at("pcie." + name).as_string().c_str());
  };
  const int generation = setting("gen");
  return setting("lanes") * (generation == 2 ? 5 * 0.8 : std::ldexp(128.0 / 130, generation));
}

void check_row_bounds(const json::object& row, const json::object& config, const RunRecipe& recipe) {
  INFO(json::serialize(row));
  const auto cell = [&](std::string_view column) { return row.at(column).to_number<double>(); };
  const auto setting = [&](std::string_view key, sim::Dimension dimension) {
    return static_cast<double>(sim::parse_quantity(config.at(key).as_string(), dimension));
  };
  CHECK(std::ranges::none_of(row, [](const auto& entry) {
    return entry.value().is_null() || (entry.value().is_number() && entry.value().template to_number<double>() < 0);
  }));
  if (row.contains("bw_avg_Gbps") && recipe.cables > 0) {
    CHECK(cell("bw_avg_Gbps") <= recipe.cables * setting("link.rate", sim::Dimension::rate) / 1e9);
  }
  if (row.contains("bw_avg_Gbps") && recipe.slots > 0) {
    CHECK(cell("bw_avg_Gbps") <= recipe.slots * slot_Gbps(config));
  }
  if (row.contains("t_min_us")) {
    CHECK(
        std::ranges::is_sorted(std::array{cell("t_min_us"), cell("t_typical_us"), cell("t_p99_us"), cell("t_max_us")}));
    CHECK(cell("t_min_us") >= (recipe.cables > 0 ? setting("link.delay", sim::Dimension::time) / 1e9 : 0));
  }
}

void check_finished_run(const RandomRun& drawn, const Outcome& outcome, const json::value& report) {
  for (const json::value& row : report.at("results").as_array()) {
    check_row_bounds(row.as_object(), report.at("config").as_object(), drawn.recipe);
  }
  for (const auto& [name, count] : report.at("counters").as_object()) {
    if (name.ends_with("credits_missing") || name == "payloads_in_use") {
      INFO(name);
      CHECK(count == 0);
    }
  }
  if (drawn.transfers > 0) {
    CHECK(outcome.result("iterations") == drawn.transfers);
  }
}

TEST_CASE("A random design is refused, names the limit that ends it, or keeps to physics with and without shortcuts") {
  std::uint64_t finished = 0;
  for (std::uint64_t seed = 0; seed < property_cases(); ++seed) {
    const RandomRun drawn(seed);
    INFO(drawn.command << '\n' << drawn.file);
    const Outcome outcome = run_within_limit(drawn.command);
    INFO(outcome.err);
    CHECK(outcome.status <= 2);
    if (outcome.status >= 2) {
      continue;
    }
    const json::value report = json::parse(outcome.out);
    const Outcome plain = run_within_limit(drawn.command + " --no-shortcuts");
    if (outcome.status == 0) {
      ++finished;
      check_finished_run(drawn, outcome, report);
      CHECK((plain.out == outcome.out));
    } else {
      CHECK(names_its_cause(report));
      CHECK(plain.text("/error") == outcome.text("/error"));
    }
  }
  // A test whose designs were all refused would show nothing.
  CHECK(2 * finished >= property_cases());
}

TEST_CASE("StRoM's results are checked only after they have crossed a slow PCIe link") {
  CHECK(run_on("strom", "strom_hyperloglog -n 1 -s 1000 --set node1.pcie.link_latency=1ms").result("iterations") == 1);
}

TEST_CASE("Two cores that are equally busy give one bottleneck, with and without shortcuts") {
  const std::string load =
      "write_bw -n 30 -s 8 --window 8MiB --regions 7 --warmup 3 -q 3 -Q 2 -b --odp --set "
      "opencapi.mmu.walk_cache_entries=4 "
      "--fault link_error:node=0,rate=0.01 --seed 690";
  CHECK(run_on("opencapi", load).text("/results") == run_on("opencapi", load + " --no-shortcuts").text("/results"));
}

}  // namespace
}  // namespace nicsim::test
