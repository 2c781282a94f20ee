#pragma once

#include "workloads/kind.h"

namespace nicsim::suet {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::suet
