#pragma once

#include <string>

namespace nicsim::report {

/// The JSON of one run, and what to call it.
struct Compared {
  std::string label;
  std::string json;
};
/// Ranks what differs between two runs: settings, results, stages, and at most `most_counters` counters. Throws an
/// InputError that begins with a run's label.
std::string compare(const Compared& first, const Compared& second, std::size_t most_counters, bool as_json);

}  // namespace nicsim::report
