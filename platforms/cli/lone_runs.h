#pragma once

#include <memory>
#include <vector>

#include "platforms/builder/platform.h"
#include "workloads/flows.h"

namespace nicsim::cli {

/// The second simulation that each workload of flows needs for its ideal times. SystemC allows one simulation in a
/// process, so a child is forked before the first is built, and waits for its results.
class LoneRuns {
 public:
  LoneRuns();
  LoneRuns(const LoneRuns&) = delete;
  LoneRuns& operator=(const LoneRuns&) = delete;
  ~LoneRuns();

  /// If this is a workload of flows, keeps what it takes to run them again.
  void watch(const workloads::Workload& workload);
  [[nodiscard]] bool has_flows() const { return !children_.empty(); }
  /// Call this before the platform is built. Only the children change the design.
  void stand_by(platforms::Design& design, const platforms::RunOptions& options, bool is_scenario);
  /// Puts the rows of the flows, with their slowdowns, in the place of the one row of each such workload.
  void complete(report::Results& results);

 private:
  class Child;

  std::vector<std::unique_ptr<Child>> children_;
};

}  // namespace nicsim::cli
