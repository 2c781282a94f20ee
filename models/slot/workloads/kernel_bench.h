#pragma once

#include "platforms/cli/offload_workloads.h"

namespace nicsim::platforms {

/// Adds the workload `kernel`, and its options.
void add_kernel_bench(OffloadSystem& system);

}  // namespace nicsim::platforms
