#pragma once

#include <vector>

#include "workloads/kind.h"
#include "workloads/options.h"

// The workloads of the reference machine.

namespace nicsim::workloads {

std::vector<Kind> perftest_kinds();
std::unique_ptr<Workload> make_perftest(const Traffic& workload, Order& order);
Kind flows_kind();
Kind replay_kind();
std::vector<Kind> dma_kinds();
Kind register_kind();
std::vector<Kind> udp_kinds();
/// `boot` and `driver`.
std::vector<Kind> bare_kinds();

/// The load on PCIe of a scenario. With no node, it runs on each.
std::unique_ptr<Workload> make_background_dma(Commons& commons, sim::BitRate rate, std::optional<unsigned> node);

}  // namespace nicsim::workloads
