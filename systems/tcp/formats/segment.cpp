#include "systems/tcp/formats/segment.h"

namespace nicsim::proto::tcp {
namespace {

constexpr std::uint32_t kIpHeader_B = 20, kTcpHeader_B = 20;
constexpr std::uint8_t kVersionAndLength = 0x45, kProtocol = 6, kTimeToLive = 64;
constexpr std::uint16_t kDontFragment = 0x4000, kFragmentBits = 0x3FFF, kEtherTypeArp = 0x0806;
constexpr std::uint8_t kEndOfOptions = 0, kNoOperation = 1, kMssOption = 2, kShiftOption = 3;
/// Ethernet and IPv4, with the lengths of their addresses.
constexpr std::uint64_t kArpKinds = 0x0001'0800'0604'0000;

/// RFC 1071, which allows sums of wider words.
std::uint16_t checksum(ConstBytes bytes, std::uint64_t sum = 0) {
  const std::uint8_t* at = bytes.data();
  for (const std::uint8_t* end = at + (bytes.size() / 8 * 8); at != end; at += 8) {
    const std::uint64_t word = boost::endian::load_big_u64(at);
    sum += (word >> 32U) + (word & 0xFFFF'FFFFU);
  }
  for (std::size_t i = 0; i < bytes.size() % 8; ++i) {
    sum += std::uint64_t{at[i]} << (i % 2 == 0 ? 8U : 0U);
  }
  while (sum > 0xFFFF) {
    sum = (sum >> 16U) + (sum & 0xFFFFU);
  }
  return static_cast<std::uint16_t>(~sum);
}

/// The addresses of the pseudo-header lie just before the segment.
std::uint16_t checksum_of_segment(ConstBytes ip) {
  const std::size_t segment_B = FieldReader(ip.subspan(2)).u16() - kIpHeader_B;
  return checksum(ip.subspan(kIpHeader_B - 8, 8 + segment_B), kProtocol + segment_B);
}

bool parse_options(ConstBytes options, Header& header) {
  while (!options.empty() && options[0] != kEndOfOptions) {
    const bool is_padding = options[0] == kNoOperation;
    if (!is_padding && (options.size() < 2 || options[1] < 2 || options[1] > options.size())) {
      return false;
    }
    if (options[0] == kMssOption && options[1] == 4) {
      header.mss_B = FieldReader(options.subspan(2)).u16();
    } else if (options[0] == kShiftOption && options[1] == 3) {
      header.window_shift = options[2];
    }
    options = options.subspan(is_padding ? 1 : options[1]);
  }
  return true;
}

}  // namespace

void seal(const Header& header, Bytes frame) {
  const Bytes ip = frame.subspan(kEthernetHeader_B);
  FieldWriter out(frame);
  out.copy(header.destination_mac);
  out.copy(header.source_mac);
  out.u16(kEtherTypeIpv4);
  out.u16(kVersionAndLength << 8U);
  out.u16(ip.size());
  out.u32(kDontFragment);
  out.u8(kTimeToLive);
  out.u8(kProtocol);
  out.u16(0);
  out.u32(static_cast<std::uint32_t>(header.source.ip));
  out.u32(static_cast<std::uint32_t>(header.destination.ip));
  out.u16(header.source.port);
  out.u16(header.destination.port);
  out.u32(header.sequence);
  out.u32(header.acknowledgement);
  out.u8((header.payload_offset_B() - kEthernetHeader_B - kIpHeader_B) / 4 << 4U);
  out.u8(header.flags);
  out.u16(header.window);
  out.u32(0);
  if (header.mss_B) {
    out.copy(std::array<std::uint8_t, 2>{kMssOption, 4});
    out.u16(*header.mss_B);
  }
  if (header.window_shift) {
    out.copy(std::array<std::uint8_t, 4>{kNoOperation, kShiftOption, 3, *header.window_shift});
  }
  FieldWriter(ip.subspan(10)).u16(checksum(ip.first(kIpHeader_B)));
  FieldWriter(frame.subspan(kChecksumOffset_B)).u16(checksum_of_segment(ip));
}

std::optional<Segment> parse_segment(ConstBytes frame) {
  if (frame.size() < kEthernetHeader_B + kHeaders_B || ether_type(frame) != kEtherTypeIpv4) {
    return std::nullopt;
  }
  const ConstBytes ip = frame.subspan(kEthernetHeader_B);
  const std::size_t total_B = FieldReader(ip.subspan(2)).u16();
  const std::size_t headers_B = kIpHeader_B + (std::size_t{ip[kIpHeader_B + 12]} >> 4U << 2U);
  if (ip[9] != kProtocol || ip[0] != kVersionAndLength || (FieldReader(ip.subspan(6)).u16() & kFragmentBits) != 0 ||
      total_B > ip.size() || headers_B < kIpHeader_B + kTcpHeader_B || headers_B > total_B) {
    return std::nullopt;
  }
  Header header;
  FieldReader macs(frame);
  macs.copy_to(header.destination_mac);
  macs.copy_to(header.source_mac);
  FieldReader in(ip.subspan(kIpHeader_B - 8));
  header.source.ip = Ipv4{in.u32()};
  header.destination.ip = Ipv4{in.u32()};
  header.source.port = in.u16();
  header.destination.port = in.u16();
  header.sequence = in.u32();
  header.acknowledgement = in.u32();
  header.flags = static_cast<std::uint8_t>(in.u16());
  header.window = in.u16();
  if (!parse_options(ip.subspan(kHeaders_B, headers_B - kHeaders_B), header)) {
    return std::nullopt;
  }
  return Segment{header, ip.subspan(headers_B, total_B - headers_B)};
}

bool has_valid_checksums(ConstBytes frame) {
  const ConstBytes ip = frame.subspan(kEthernetHeader_B);
  return checksum(ip.first(kIpHeader_B)) == 0 && checksum_of_segment(ip) == 0;
}

Header reset_for(const Segment& segment) {
  const Header& cause = segment.header;
  Header reset{cause.destination, cause.source};
  reset.source_mac = cause.destination_mac;
  reset.destination_mac = cause.source_mac;
  if (cause.has(kAck)) {
    reset.sequence = cause.acknowledgement;
    reset.flags = kRst;
  } else {
    reset.acknowledgement = cause.sequence + static_cast<std::uint32_t>(segment.payload.size()) +
                            (cause.has(kSyn) ? 1 : 0) + (cause.has(kFin) ? 1 : 0);
    reset.flags = kRst | kAck;
  }
  return reset;
}

void build_arp(const Arp& arp, Bytes frame) {
  FieldWriter out(frame);
  out.copy(arp.is_reply ? arp.target_mac : kBroadcast);
  out.copy(arp.sender_mac);
  out.u16(kEtherTypeArp);
  out.u64(kArpKinds + (arp.is_reply ? 2 : 1));
  out.copy(arp.sender_mac);
  out.u32(static_cast<std::uint32_t>(arp.sender_ip));
  out.copy(arp.target_mac);
  out.u32(static_cast<std::uint32_t>(arp.target_ip));
}

std::optional<Arp> parse_arp(ConstBytes frame) {
  if (frame.size() < kArpFrame_B || ether_type(frame) != kEtherTypeArp) {
    return std::nullopt;
  }
  FieldReader in(frame.subspan(kEthernetHeader_B));
  const std::uint64_t operation = in.u64() - kArpKinds;
  Arp arp{operation == 2};
  in.copy_to(arp.sender_mac);
  arp.sender_ip = Ipv4{in.u32()};
  in.copy_to(arp.target_mac);
  arp.target_ip = Ipv4{in.u32()};
  return operation == 1 || operation == 2 ? std::optional(arp) : std::nullopt;
}

}  // namespace nicsim::proto::tcp
