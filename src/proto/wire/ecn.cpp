#include "proto/wire/ecn.h"

#include <algorithm>

#include "proto/wire/icrc.h"

namespace nicsim::proto {
namespace {

struct IpPlace {
  std::uint32_t offset_B;
  std::uint16_t type;
};

IpPlace find_ip(ConstBytes frame) {
  if (frame.size() < kShortestFrame_B) {
    return {0, 0};
  }
  return ether_type(frame) == kEtherTypeVlan
             ? IpPlace{kEthernetHeader_B + kVlanTag_B, ether_type(frame.subspan(kVlanTag_B))}
             : IpPlace{kEthernetHeader_B, ether_type(frame)};
}

}  // namespace

bool mark_congestion(Bytes frame) {
  const auto [offset_B, type] = find_ip(frame);
  if (type != kEtherTypeIpv4 && type != kEtherTypeIpv6) {
    return false;
  }
  const Bytes ip = frame.subspan(offset_B);
  const unsigned shift = type == kEtherTypeIpv6 ? 4 : 0;
  const unsigned before = (ip[1] >> shift) & kCongestionExperienced;
  if (before == 0 || before == kCongestionExperienced) {
    return false;
  }
  ip[1] |= static_cast<std::uint8_t>(kCongestionExperienced << shift);
  if (type == kEtherTypeIpv4) {
    // The header's checksum is updated for the changed word alone, as in RFC 1624.
    const Bytes checksum = ip.subspan(10);
    const unsigned sum = (~unsigned{FieldReader(checksum).u16()} & 0xFFFFU) + kCongestionExperienced - before;
    FieldWriter(checksum).u16(~(sum + (sum >> 16U)));
  }
  return true;
}

bool may_be_cnp(ConstBytes frame) {
  const auto [offset_B, type] = find_ip(frame);
  const std::uint32_t bth_B = offset_B + (type == kEtherTypeIpv6 ? kIpv6Header_B : kIpv4Header_B) + kUdpHeader_B;
  return bth_B < frame.size() && Opcode{frame[bth_B]} == Opcode::cnp;
}

Route cnp_route(const Route& marked, unsigned dscp, unsigned vlan_priority) {
  Route route;
  route.destination_mac = marked.source_mac;
  route.source_mac = marked.destination_mac;
  route.destination_ip = marked.source_ip;
  route.source_ip = marked.destination_ip;
  route.traffic_class = static_cast<std::uint8_t>(dscp << 2U | kEcnCapable);
  if (marked.vlan_tag) {
    route.vlan_tag = static_cast<std::uint16_t>(vlan_priority << 13U | (*marked.vlan_tag & 0xFFFU));
  }
  return route;
}

void build_cnp(const Route& route, QpNumber qp, Bytes frame) {
  constexpr std::uint8_t kBecn = 0x40;
  Transport transport;
  transport.opcode = Opcode::cnp;
  transport.congestion_bits = kBecn;
  transport.destination_qp = qp;
  const Layout layout = layout_of(route, Opcode::cnp, kCnpPayload_B);
  build_headers(route, transport, layout, frame);
  std::ranges::fill(frame.subspan(layout.payload_offset_B, kCnpPayload_B), 0);
  seal(layout, frame);
}

}  // namespace nicsim::proto
