#include <fmt/format.h>

#include "report/results.h"
#include "report/table.h"

namespace nicsim::report {
namespace {

std::string decimal(double value, int places) { return fmt::format("{:.{}f}", value, places); }

std::string bandwidth_table(const std::vector<Row>& rows) {
  Table table = {{"size_B", "iterations", "bw_avg_Gbps", "msg_rate_Mpps", "bottleneck"}};
  for (const Row& any : rows) {
    const auto& row = std::get<BandwidthRow>(any);
    table.push_back({std::to_string(row.size_B), std::to_string(row.iterations), decimal(row.bandwidth_Gbps, 2),
                     decimal(row.message_rate_Mpps, 6), row.bottleneck});
  }
  return format_table(table, "rrrrl");
}

std::string latency_tables(const std::vector<Row>& rows) {
  Table times = {{"size_B", "iterations", "t_min_us", "t_typical_us", "t_avg_us", "t_p99_us", "t_max_us"}};
  Table stages = {{"size_B"}};
  stages.front().insert(stages.front().end(), sim::kStageNames.begin(), sim::kStageNames.end());
  for (const Row& any : rows) {
    const auto& row = std::get<LatencyRow>(any);
    times.push_back({std::to_string(row.size_B), std::to_string(row.iterations)});
    for (const double time_us : {row.min_us, row.typical_us, row.mean_us, row.p99_us, row.max_us}) {
      times.back().push_back(decimal(time_us, 3));
    }
    stages.push_back({std::to_string(row.size_B)});
    for (const double time_ns : row.breakdown_ns) {
      stages.back().push_back(decimal(time_ns, 1));
    }
  }
  const std::string right(stages.front().size(), 'r');
  return format_table(times, right) + "\nt_avg by stage, in ns\n" + format_table(stages, right);
}

}  // namespace

std::string to_text(const Results& results) {
  if (results.rows.empty()) {
    return {};
  }
  return fmt::format("{} on {}\n", results.workload, results.platform) +
         (std::holds_alternative<BandwidthRow>(results.rows.front()) ? bandwidth_table : latency_tables)(results.rows);
}

}  // namespace nicsim::report
