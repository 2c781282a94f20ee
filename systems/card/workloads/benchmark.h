#pragma once

#include "workloads/kind.h"

namespace nicsim::card {

std::vector<workloads::Kind> workload_kinds();

}  // namespace nicsim::card
