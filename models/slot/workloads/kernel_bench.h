#pragma once

#include "workloads/kind.h"

namespace nicsim::slot {

/// The workload `kernel`.
workloads::Kind kernel_kind();

}  // namespace nicsim::slot
