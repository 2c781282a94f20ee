#pragma once

#include "systems/strom/workloads/bench.h"
#include "systems/strom/workloads/stream_task.h"

namespace nicsim::strom {

struct StreamPlan {
  StreamKind kind{};
  /// The work is done on node0, and not on node1.
  bool is_on_sender = false;
  std::uint32_t depth = 0;
  std::uint32_t partitions = 0;
};

/// node0 sends tuples to node1, and a kernel or a core works on them on the way.
std::unique_ptr<workloads::Workload> make_stream_bench(Plan plan, const StreamPlan& stream);

}  // namespace nicsim::strom
