#pragma once

#include "platforms/cli/offload_workloads.h"

namespace nicsim::platforms {

/// Adds the workload `kernel`, and its options.
OffloadSystem kernel_workloads();

}  // namespace nicsim::platforms
