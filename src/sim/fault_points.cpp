#include "sim/fault_points.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/error.h"

namespace nicsim::sim {

void FaultPoints::inject(std::span<const Fault> faults, std::uint64_t seed) const {
  constexpr std::uint64_t kFaultStreams = 0x9C1E'0000;
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const Fault& fault = faults[i];
    if (fault.kind->site == FaultKind::Site::cables) {
      continue;
    }
    const std::string device = fault.word("device").value_or("nic0");
    const auto is_on_node = [&](const Point& point) {
      return point.action == fault.kind->action && point.node == fault.node;
    };
    const auto point =
        std::ranges::find_if(points_, [&](const Point& other) { return is_on_node(other) && other.device == device; });
    if (point == points_.end() && std::ranges::any_of(points_, is_on_node)) {
      fault.refuse(fmt::format("the node has no {} '{}' that it could hit; 'nicsim describe PLATFORM' shows its tree",
                               device.starts_with("nic") ? "NIC" : "device", device));
    } else if (point == points_.end()) {
      fault.refuse(fault.kind->if_absent);
    }
    try {
      point->inject(fault, Random(seed, kFaultStreams + i));
    } catch (const InputError& error) {
      fault.refuse(error.what());
    }
  }
}

}  // namespace nicsim::sim
