#pragma once

#include "proto/device/udp_registers.h"
#include "workloads/options.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// Reads the options of a UDP workload. The channels become `qps`, and the slots of a ring `rx_depth`.
Options read_udp(Order& order, const Traffic& workload);
/// Refuses too few datagrams, and too many for a workload that keeps every sample.
void check_datagrams(const Options& options);
std::unique_ptr<Workload> make_nanet(Order& order);

/// Gives the NIC's UDP path its addresses, and the size and the pace of the options. Returns its registers.
const software::RegisterWindow& set_up_udp(software::Host& host, const Options& options);
/// Returns when this write and those before it have reached the NIC, so the peer may begin to send.
void set_udp_mode(const software::RegisterWindow& engine, proto::udp_registers::Mode mode);

}  // namespace nicsim::workloads
