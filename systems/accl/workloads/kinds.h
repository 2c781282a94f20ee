#pragma once

#include "platforms/cli/offload_workloads.h"

namespace nicsim::accl {

platforms::OffloadSystem workload_kinds();

}  // namespace nicsim::accl
