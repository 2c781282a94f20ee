#pragma once

#include "workloads/kind.h"

namespace nicsim::coyote {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::coyote
