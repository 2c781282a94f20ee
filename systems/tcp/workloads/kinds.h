#pragma once

#include "platforms/cli/offload_workloads.h"

namespace nicsim::tcp {

platforms::OffloadSystem workload_kinds();

}  // namespace nicsim::tcp
