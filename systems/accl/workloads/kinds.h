#pragma once

#include "workloads/kind.h"

namespace nicsim::accl {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::accl
