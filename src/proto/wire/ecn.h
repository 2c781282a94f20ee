#pragma once

#include "proto/wire/packet.h"

namespace nicsim::proto {

/// The low bits of the traffic class.
inline constexpr std::uint8_t kEcnCapable = 2;
inline constexpr std::uint8_t kCongestionExperienced = 3;
inline constexpr std::uint32_t kCnpPayload_B = 16;

inline bool is_marked(const Route& route) {
  return (route.traffic_class & kCongestionExperienced) == kCongestionExperienced;
}

/// From the VLAN tag, or else from the top of the DSCP.
inline unsigned priority_of(const Route& route) {
  return route.vlan_tag ? *route.vlan_tag >> 13U : route.traffic_class >> 5U;
}

/// Sets Congestion Experienced. False if the frame is not capable of it, or has it already.
bool mark_congestion(Bytes frame);

/// A quick look at the place of the opcode, before any check.
bool may_be_cnp(ConstBytes frame);

/// The way back to the sender of a marked packet, in the class of CNPs.
Route cnp_route(const Route& marked, unsigned dscp, unsigned vlan_priority);
/// Fills a frame of `layout_of(route, Opcode::cnp, kCnpPayload_B)`, with its ICRC. `qp` is to slow down.
void build_cnp(const Route& route, QpNumber qp, Bytes frame);

}  // namespace nicsim::proto
