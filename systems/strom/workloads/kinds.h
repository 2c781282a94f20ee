#pragma once

#include "workloads/kind.h"

namespace nicsim::strom {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::strom
