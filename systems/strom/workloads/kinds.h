#pragma once

#include "workloads/kind.h"

namespace nicsim::strom {

std::vector<workloads::Kind> read_kinds();
std::vector<workloads::Kind> stream_kinds();
workloads::Kind remote_kernel_kind();

}  // namespace nicsim::strom
