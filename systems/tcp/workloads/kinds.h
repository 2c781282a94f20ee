#pragma once

#include "workloads/kind.h"

namespace nicsim::tcp {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::tcp
