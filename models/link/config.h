#pragma once

#include <cstdint>

#include "proto/wire/ethernet.h"
#include "sim/params.h"

namespace nicsim::link {

enum class FlowControl : std::uint8_t { pfc, pause, off };
enum class IpVersion : std::uint8_t { v4, v6 };

/// The Ethernet link, and the network settings that both of its ends agree on.
struct Config {
  using enum sim::Origin;
  sim::Params params;

  sim::BitRate rate = params.rate({"rate", "100Gbps", "10Gbps..800Gbps", spec, "Data rate of each direction"});
  sim::Time delay = params.time({"delay", "25ns", "1ps..100ms", assumed, "One way; a metre of cable is 5 ns"});
  std::uint32_t mtu_B = params.size(
      {"mtu", "4200", "352..9578", assumed, "The longest IP packet. A path MTU needs 96 B more than its own size"});
  FlowControl flow_control = params.choice<FlowControl>(
      {"flow_control", "pfc", "pfc|pause|off", assumed, "What a full receiver sends: PFC, 802.3x pause or nothing"});
  std::uint32_t priority = params.count({"priority", "3", "0..7", assumed, "The priority of RoCE traffic"});
  std::uint32_t more_lossless =
      params.count({"more_lossless", "0", "0..255", assumed, "A bit for each further priority that PFC protects"});
  IpVersion ip = params.choice<IpVersion>({"ip", "v4", "v4|v6", assumed, "IP version"});
  std::uint32_t vlan = params.count({"vlan", "0", "0..4094", assumed, "VLAN id; 0 for untagged frames"});

  /// A bit for each class that is paused and never dropped.
  [[nodiscard]] std::uint16_t pause_classes() const {
    return static_cast<std::uint16_t>(flow_control == FlowControl::pfc     ? 1U << priority | more_lossless
                                      : flow_control == FlowControl::pause ? proto::kGlobalPauseMask
                                                                           : 0U);
  }
};

}  // namespace nicsim::link
