#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "proto/wire/aeth.h"
#include "proto/wire/bytes.h"
#include "proto/wire/ethernet.h"
#include "proto/wire/ids.h"
#include "proto/wire/opcode.h"
#include "sim/address.h"

namespace nicsim::proto {

inline constexpr std::uint16_t kRocePort = 4791;
inline constexpr std::uint32_t kIpv4Header_B = 20;
inline constexpr std::uint32_t kIpv6Header_B = 40;
inline constexpr std::uint32_t kUdpHeader_B = 8;
inline constexpr std::uint32_t kBth_B = 12;
inline constexpr std::uint32_t kIcrc_B = 4;
/// What Linux takes off the link MTU for headers when it picks a path MTU.
inline constexpr std::uint32_t kPathMtuAllowance_B = 96;
inline constexpr std::uint32_t kSmallestPathMtu_B = 256;
inline constexpr std::uint32_t kLargestPathMtu_B = 4096;

/// An IPv4 address takes the first four bytes.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};
  bool is_v6 = false;

  friend auto operator<=>(const IpAddress&, const IpAddress&) = default;
};

/// Addresses as the big-endian numbers that registers hold. An IPv4 address is word 0.
inline std::uint32_t word_of(const IpAddress& address, std::size_t word) {
  return FieldReader(std::span(address.bytes).subspan(4 * word)).u32();
}
inline void set_word(IpAddress& address, std::size_t word, std::uint64_t value) {
  FieldWriter(std::span(address.bytes).subspan(4 * word)).u32(static_cast<std::uint32_t>(value));
}

/// The Ethernet, IP and UDP headers, less what follows from the rest of the packet.
struct Route {
  MacAddress destination_mac{};
  MacAddress source_mac{};
  std::optional<std::uint16_t> vlan_tag;
  IpAddress source_ip;
  IpAddress destination_ip;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 64;
  std::uint16_t identification = 0;
  bool dont_fragment = true;
  std::uint32_t flow_label = 0;
  std::uint16_t source_port = 0;
  std::uint16_t udp_checksum = 0;

  [[nodiscard]] std::uint32_t ip_offset_B() const { return kEthernetHeader_B + (vlan_tag ? kVlanTag_B : 0); }
  [[nodiscard]] std::uint32_t ip_header_B() const { return source_ip.is_v6 ? kIpv6Header_B : kIpv4Header_B; }
  [[nodiscard]] std::uint32_t length_B() const { return ip_offset_B() + ip_header_B() + kUdpHeader_B; }
};

/// The BTH and every extension header. The opcode says which fields are on the wire.
struct Transport {
  Opcode opcode{};
  bool solicited = false;
  bool migration_request = false;
  bool ack_request = false;
  std::uint8_t congestion_bits = 0;  // FECN and BECN
  std::uint16_t partition_key = 0xFFFF;
  QpNumber destination_qp{};
  Psn psn;
  // RETH and AtomicETH
  sim::VirtualAddress address;
  Key remote_key{};
  std::uint32_t length_B = 0;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
  // AETH and AtomicAckETH
  Aeth aeth;
  std::uint64_t original_value = 0;
  // DETH
  std::uint32_t queue_key = 0;
  QpNumber source_qp{};
  /// ImmDt, or the R_Key of an IETH.
  std::uint32_t immediate = 0;
};

/// Where the parts of a RoCEv2 frame lie.
struct Layout {
  std::uint32_t ip_offset_B = 0;
  std::uint32_t payload_offset_B = 0;
  std::uint32_t payload_B = 0;
  std::uint32_t pad_B = 0;

  [[nodiscard]] std::uint32_t icrc_offset_B() const { return payload_offset_B + payload_B + pad_B; }
  /// Without Ethernet padding and FCS.
  [[nodiscard]] std::uint32_t frame_B() const { return icrc_offset_B() + kIcrc_B; }
};

Layout layout_of(const Route& route, Opcode opcode, std::uint32_t payload_B);

/// Writes the headers and the pad. The payload and then `seal` complete the frame.
void build_headers(const Route& route, const Transport& transport, const Layout& layout, Bytes frame);

struct Packet {
  Route route;
  Transport transport;
  Layout layout;
  ConstBytes frame;

  [[nodiscard]] const OpcodeInfo& opcode() const { return info(transport.opcode); }
  [[nodiscard]] bool has_all_headers() const { return frame.size() >= layout.payload_offset_B; }
  [[nodiscard]] ConstBytes payload() const { return frame.subspan(layout.payload_offset_B, layout.payload_B); }
};

enum class ParseResult : std::uint8_t {
  ok,
  not_roce,
  /// The frame ends inside its BTH.
  headers_cut,
  /// It ends before its ICRC does. `has_all_headers` says whether the extension headers were read.
  payload_cut,
  /// The IP and UDP lengths disagree, or do not fit the opcode.
  bad_length,
  bad_version,
  /// Only the route, the BTH and the place of the ICRC are known.
  unknown_opcode,
};

ParseResult parse_packet(ConstBytes frame, Packet& packet);

/// A UDP datagram of any port.
struct Datagram {
  Route route;
  std::uint16_t destination_port = 0;
  ConstBytes payload;
};

/// Writes the Ethernet, IP and UDP headers of a frame of `frame_B`.
void build_udp_headers(const Route& route, std::uint16_t destination_port, std::uint32_t frame_B, Bytes frame);
std::optional<Datagram> parse_datagram(ConstBytes frame);

}  // namespace nicsim::proto
