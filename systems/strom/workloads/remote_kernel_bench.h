#pragma once

#include "models/slot/workloads/kernel_calls.h"
#include "systems/strom/workloads/bench.h"

namespace nicsim::strom {

/// Calls any kernel on node1 by RPC, or has one on node0 send its output to node1.
std::unique_ptr<workloads::Workload> make_remote_kernel_bench(Plan plan, slot::KernelCalls calls, bool is_on_sender,
                                                              std::uint32_t depth);

}  // namespace nicsim::strom
