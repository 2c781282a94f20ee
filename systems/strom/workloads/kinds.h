#pragma once

#include "platforms/cli/offload_workloads.h"

namespace nicsim::strom {

platforms::OffloadSystem workload_kinds();

}  // namespace nicsim::strom
