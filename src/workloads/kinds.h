#pragma once

#include <vector>

#include "workloads/kind.h"

// The workloads of the reference machine.

namespace nicsim::workloads {

std::vector<Kind> perftest_kinds();
/// `flows` and `replay`.
std::vector<Kind> file_kinds();
std::vector<Kind> dma_kinds();
Kind register_kind();
std::vector<Kind> udp_kinds();
/// `boot` and `driver`.
std::vector<Kind> bare_kinds();

}  // namespace nicsim::workloads
