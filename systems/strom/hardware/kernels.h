#pragma once

#include "models/slot/kernel_list.h"

// StRoM's kernels. formats/rpc.h has their arguments.

namespace nicsim::strom {

std::vector<slot::ShippedKernel> read_kernels();
std::vector<slot::ShippedKernel> stream_kernels();

}  // namespace nicsim::strom
