#pragma once

#include "platforms/cli/offload_workloads.h"

namespace nicsim::coyote {

platforms::OffloadSystem workload_kinds();

}  // namespace nicsim::coyote
