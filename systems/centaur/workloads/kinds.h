#pragma once

#include "workloads/kind.h"

namespace nicsim::centaur {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::centaur
