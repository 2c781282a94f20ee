#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/units.h"

namespace nicsim::report {

struct Results;
struct Row;

/// The outcome of one flow. It is plain data, so that it can go to another process.
struct FlowTime {
  unsigned from = 0, to = 0;
  std::uint64_t size_B = 0;
  /// What has reached the receiver's NIC, in order.
  std::uint64_t done_B = 0;
  /// The time since the workload's start. A flow whose trigger has not fired has none.
  std::optional<sim::Time> start{};
  /// How long the flow took, and how long it would take alone. An unfinished flow has neither.
  std::optional<sim::Time> completion{}, ideal{};

  [[nodiscard]] std::optional<double> slowdown() const {
    return completion && ideal ? std::optional(sim::to_ns(*completion) / sim::to_ns(*ideal)) : std::nullopt;
  }
};

/// `all` holds every flow, and their bandwidth. It comes back with the statistics of those that have finished, and is
/// followed by a row for each range of their sizes, and one for the unfinished.
std::vector<Row> rows_of_flows(Row all);

/// A line for each flow, or an empty string if there are no flows.
std::string flows_csv(const Results& results);

}  // namespace nicsim::report
