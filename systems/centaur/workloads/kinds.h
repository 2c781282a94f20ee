#pragma once

#include "platforms/cli/offload_workloads.h"

namespace nicsim::centaur {

platforms::OffloadSystem workload_kinds();

}  // namespace nicsim::centaur
