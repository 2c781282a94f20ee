#pragma once

#include "workloads/kind.h"

namespace nicsim::opencapi {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::opencapi
