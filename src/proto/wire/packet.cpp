#include "proto/wire/packet.h"

#include <algorithm>

namespace nicsim::proto {
namespace {

using enum OpcodeInfo::Flag;

constexpr std::uint8_t kUdpProtocol = 17;
constexpr std::uint8_t kIpv4NoOptions = 0x45;
constexpr unsigned kDontFragment = 0x4000;
constexpr unsigned kFragmentFields = 0x3FFF;
constexpr std::size_t kIpv4ChecksumOffset = 10;

void build_ipv4(const Route& route, std::uint32_t udp_B, Bytes header) {
  FieldWriter out(header);
  out.fields(kIpv4NoOptions, route.traffic_class, static_cast<std::uint16_t>(kIpv4Header_B + udp_B),
             route.identification);
  out.u16(route.dont_fragment ? kDontFragment : 0);
  out.fields(route.hop_limit, kUdpProtocol, std::uint16_t{0});
  out.copy(std::span(route.source_ip.bytes).first<4>());
  out.copy(std::span(route.destination_ip.bytes).first<4>());

  FieldReader words(header);
  std::uint32_t sum = 0;
  for (std::uint32_t i = 0; i < kIpv4Header_B / 2; ++i) {
    sum += words.u16();
  }
  sum = (sum & 0xFFFFU) + (sum >> 16U);
  FieldWriter(header.subspan(kIpv4ChecksumOffset)).u16(~(sum + (sum >> 16U)));
}

void build_ipv6(const Route& route, std::uint32_t udp_B, Bytes header) {
  FieldWriter out(header);
  out.u32(6U << 28U | std::uint32_t{route.traffic_class} << 20U | route.flow_label);
  out.fields(static_cast<std::uint16_t>(udp_B), kUdpProtocol, route.hop_limit);
  out.copy(route.source_ip.bytes);
  out.copy(route.destination_ip.bytes);
}

/// Has `io` read or write each field of the extension headers that the opcode has, in their order on the wire.
template <class ReaderOrWriter, class AnyTransport>
void transfer_extensions(ReaderOrWriter& io, AnyTransport& t) {
  const OpcodeInfo& opcode = info(t.opcode);
  if (opcode.has(kDeth)) {
    io.fields(t.queue_key, t.source_qp);
  }
  if (opcode.has(kReth)) {
    io.fields(t.address.value, t.remote_key, t.length_B);
  }
  if (opcode.has(kAtomicEth)) {
    io.fields(t.address.value, t.remote_key, t.swap_or_add, t.compare);
  }
  if (opcode.has(kAeth)) {
    io.fields(t.aeth.syndrome, t.aeth.msn);
  }
  if (opcode.has(kAtomicAckEth)) {
    io.fields(t.original_value);
  }
  if (opcode.has(kImmediate) || opcode.has(kInvalidate)) {
    io.fields(t.immediate);
  }
}

void build_transport(const Transport& t, std::uint32_t pad_B, FieldWriter& out) {
  out.u8(static_cast<unsigned>(t.opcode));
  out.u8((t.solicited ? 0x80U : 0U) | (t.migration_request ? 0x40U : 0U) | pad_B << 4U);
  out.fields(t.partition_key, t.congestion_bits);
  out.u24(number(t.destination_qp));
  out.u8(t.ack_request ? 0x80 : 0);
  out.u24(t.psn.value());
  transfer_extensions(out, t);
}

/// The length of the UDP datagram that an IP header announces, if it announces one.
std::optional<std::uint32_t> parse_ip(FieldReader& in, Route& route) {
  if (route.source_ip.is_v6) {
    const std::uint32_t first = in.u32();
    route.traffic_class = static_cast<std::uint8_t>(first >> 20U);
    route.flow_label = first & 0xFFFFFU;
    const std::uint32_t udp_B = in.u16();
    const bool is_udp = in.u8() == kUdpProtocol && first >> 28U == 6;
    route.hop_limit = in.u8();
    in.copy_to(route.source_ip.bytes);
    in.copy_to(route.destination_ip.bytes);
    return is_udp ? std::optional(udp_B) : std::nullopt;
  }
  const bool is_plain = in.u8() == kIpv4NoOptions;
  route.traffic_class = in.u8();
  const std::uint32_t total_B = in.u16();
  route.identification = in.u16();
  const unsigned fragment = in.u16();
  route.dont_fragment = (fragment & kDontFragment) != 0;
  route.hop_limit = in.u8();
  const bool is_udp = in.u8() == kUdpProtocol;
  in.u16();
  in.copy_to(std::span(route.source_ip.bytes).first<4>());
  in.copy_to(std::span(route.destination_ip.bytes).first<4>());
  return is_plain && is_udp && (fragment & kFragmentFields) == 0 ? std::optional(total_B - kIpv4Header_B)
                                                                 : std::nullopt;
}

/// The lengths of a datagram by its IP header and by its own.
struct UdpHeader {
  std::uint32_t announced_B = 0;
  std::uint16_t length_B = 0, destination_port = 0;
};

bool parse_route(ConstBytes frame, FieldReader& in, Route& route, UdpHeader& udp) {
  if (frame.size() < kEthernetHeader_B + kVlanTag_B) {
    return false;
  }
  in.copy_to(route.destination_mac);
  in.copy_to(route.source_mac);
  std::uint16_t type = in.u16();
  if (type == kEtherTypeVlan) {
    route.vlan_tag = in.u16();
    type = in.u16();
  }
  route.source_ip.is_v6 = route.destination_ip.is_v6 = type == kEtherTypeIpv6;
  if ((type != kEtherTypeIpv4 && type != kEtherTypeIpv6) || frame.size() < route.length_B()) {
    return false;
  }
  const std::optional announced_B = parse_ip(in, route);
  udp.announced_B = announced_B.value_or(0);
  in.fields(route.source_port, udp.destination_port, udp.length_B, route.udp_checksum);
  return announced_B.has_value();
}

}  // namespace

Layout layout_of(const Route& route, Opcode opcode, std::uint32_t payload_B) {
  return {route.ip_offset_B(), route.length_B() + kBth_B + info(opcode).extension_B, payload_B, -payload_B % 4};
}

void build_udp_headers(const Route& route, std::uint16_t destination_port, std::uint32_t frame_B, Bytes frame) {
  FieldWriter ethernet(frame);
  ethernet.copy(route.destination_mac);
  ethernet.copy(route.source_mac);
  if (route.vlan_tag) {
    ethernet.fields(kEtherTypeVlan, *route.vlan_tag);
  }
  ethernet.u16(route.source_ip.is_v6 ? kEtherTypeIpv6 : kEtherTypeIpv4);

  const std::uint32_t udp_offset_B = route.length_B() - kUdpHeader_B;
  const std::uint32_t udp_B = frame_B - udp_offset_B;
  (route.source_ip.is_v6 ? build_ipv6 : build_ipv4)(route, udp_B, frame.subspan(route.ip_offset_B()));

  FieldWriter out(frame.subspan(udp_offset_B));
  out.fields(route.source_port, destination_port, static_cast<std::uint16_t>(udp_B), route.udp_checksum);
}

[[gnu::flatten]] std::optional<Datagram> parse_datagram(ConstBytes frame) {
  FieldReader in(frame);
  Route route;
  UdpHeader udp;
  if (!parse_route(frame, in, route, udp) || udp.length_B != udp.announced_B || udp.length_B < kUdpHeader_B ||
      udp.length_B - kUdpHeader_B > frame.size() - route.length_B()) {
    return std::nullopt;
  }
  return Datagram{route, udp.destination_port, frame.subspan(route.length_B(), udp.length_B - kUdpHeader_B)};
}

[[gnu::flatten]] void build_headers(const Route& route, const Transport& transport, const Layout& layout, Bytes frame) {
  build_udp_headers(route, kRocePort, layout.frame_B(), frame);
  FieldWriter out(frame.subspan(route.length_B()));
  build_transport(transport, layout.pad_B, out);
  std::ranges::fill(frame.subspan(layout.payload_offset_B + layout.payload_B, layout.pad_B), 0);
}

[[gnu::flatten]] ParseResult parse_packet(ConstBytes frame, Packet& packet) {
  packet = {};
  packet.frame = frame;
  FieldReader in(frame);
  UdpHeader udp;
  if (!parse_route(frame, in, packet.route, udp) || udp.destination_port != kRocePort) {
    return ParseResult::not_roce;
  }
  const std::uint32_t udp_B = udp.length_B;
  if (udp_B != udp.announced_B || udp_B < kUdpHeader_B + kBth_B + kIcrc_B || udp_B % 4 != 0) {
    return ParseResult::bad_length;
  }
  if (frame.size() < packet.route.length_B() + kBth_B) {
    return ParseResult::headers_cut;
  }
  Transport& t = packet.transport;
  t.opcode = Opcode{in.u8()};
  const unsigned flags = in.u8();
  t.solicited = (flags & 0x80U) != 0;
  t.migration_request = (flags & 0x40U) != 0;
  in.fields(t.partition_key, t.congestion_bits);
  t.destination_qp = QpNumber{in.u24()};
  t.ack_request = (in.u8() & 0x80U) != 0;
  t.psn = Psn(in.u24());

  const OpcodeInfo& opcode = packet.opcode();
  Layout& layout = packet.layout = layout_of(packet.route, t.opcode, 0);
  layout.pad_B = (flags >> 4U) & 3U;
  const std::uint32_t frame_B = packet.route.length_B() - kUdpHeader_B + udp_B;
  if (frame_B < layout.frame_B()) {
    return ParseResult::bad_length;
  }
  layout.payload_B = frame_B - layout.frame_B();
  if ((flags & 0x0FU) != 0) {
    return ParseResult::bad_version;
  }
  if (opcode.kind == PacketKind::unknown) {
    return ParseResult::unknown_opcode;
  }
  if (layout.payload_B + layout.pad_B > 0 && !opcode.has(kPayload)) {
    return ParseResult::bad_length;
  }
  if (packet.has_all_headers()) {
    transfer_extensions(in, t);
    t.source_qp = QpNumber{number(t.source_qp) & Psn::kMask};  // the DETH reserves the byte before it
  }
  // A Flush has 4 B and then its RETH, so it reads as an RPC write of 4 B that states another length.
  if (t.opcode == Opcode::rpc_write_only && layout.payload_B == 4 && t.length_B != 4) [[unlikely]] {
    return ParseResult::unknown_opcode;
  }
  return frame.size() < frame_B ? ParseResult::payload_cut : ParseResult::ok;
}

}  // namespace nicsim::proto
