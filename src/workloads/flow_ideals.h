#pragma once

#include "report/flow_times.h"
#include "workloads/flow_list.h"

namespace nicsim::workloads {

/// What `find_ideal_times` needs of a platform.
struct LonePlatform {
  /// Faults, losses or other workloads may have delayed a flow that no other flow overlapped.
  bool was_disturbed = false;
  std::function<unsigned(std::size_t place)> nic_of;
  /// Equal for flows between like hosts over like ways. A flow whose way depends on its QP's number has none.
  std::function<std::optional<std::size_t>(std::size_t place)> kind_of;
  /// Simulates a list on the idle platform. It is called once at most.
  std::function<std::vector<report::FlowTime>(FlowList)> simulate;
};

/// Gives each finished flow its ideal time, which is what it takes with the platform to itself. `flows` are the results
/// of `list`.
///
/// A flow that was alone has shown that time. The others are simulated again, one after another. Of like flows only one
/// for each step of 10 % in size is, and those between are interpolated, so the cost hardly grows with their number.
void find_ideal_times(const FlowList& list, std::span<report::FlowTime> flows, const LonePlatform& platform);

}  // namespace nicsim::workloads
