#pragma once

#include "proto/wire/packet.h"

namespace nicsim::proto {

/// ECT(0) and CE, two values of the low two bits of the traffic class (RFC 3168, section 5).
inline constexpr std::uint8_t kEcnCapable = 2;
inline constexpr std::uint8_t kCongestionExperienced = 3;
inline constexpr std::uint32_t kCnpPayload_B = 16;

inline bool is_marked(const Route& route) {
  return (route.traffic_class & kCongestionExperienced) == kCongestionExperienced;
}

/// The priority is that of the VLAN tag, or else the top three bits of the DSCP.
inline unsigned priority_of(const Route& route) {
  return route.vlan_tag ? *route.vlan_tag >> 13U : route.traffic_class >> 5U;
}

/// Sets Congestion Experienced. Returns false if the frame has the mark already, or is Not-ECT and so may not get it.
bool mark_congestion(Bytes frame);

/// Whether the frame has a CNP's opcode where a BTH would begin. Nothing else of the frame is checked.
bool may_be_cnp(ConstBytes frame);

/// The way back to the sender of a marked packet, in the class of CNPs.
Route cnp_route(const Route& marked, unsigned dscp, unsigned vlan_priority);
/// Fills a frame of `layout_of(route, Opcode::cnp, kCnpPayload_B)`, with its ICRC. `qp` is to slow down.
void build_cnp(const Route& route, QpNumber qp, Bytes frame);

}  // namespace nicsim::proto
