#pragma once

#include <optional>

#include "models/ports/byte_streams.h"
#include "proto/wire/ethernet.h"

// TCP over IPv4, and ARP, in untagged Ethernet frames.

namespace nicsim::proto::tcp {

using byte_streams::Ending, byte_streams::Endpoint, byte_streams::Ipv4;

inline constexpr std::uint8_t kFin = 0x01, kSyn = 0x02, kRst = 0x04, kPsh = 0x08, kAck = 0x10;
/// The length of the IP and TCP headers, without options.
inline constexpr std::uint32_t kHeaders_B = 40;
inline constexpr std::uint32_t kChecksumOffset_B = 50;
inline constexpr std::uint32_t kArpFrame_B = 42;
inline constexpr MacAddress kBroadcast = {0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};

struct Header {
  Endpoint source{}, destination{};
  std::uint32_t sequence = 0, acknowledgement = 0;
  std::uint8_t flags = 0;
  std::uint16_t window = 0;
  // The options of a SYN.
  std::optional<std::uint16_t> mss_B{};
  std::optional<std::uint8_t> window_shift{};
  MacAddress source_mac{}, destination_mac{};

  [[nodiscard]] bool has(std::uint8_t flag) const { return (flags & flag) != 0; }
  [[nodiscard]] std::uint32_t payload_offset_B() const {
    return kEthernetHeader_B + kHeaders_B + (mss_B ? 4 : 0) + (window_shift ? 4 : 0);
  }
};

struct Segment {
  Header header;
  ConstBytes payload{};
};

/// Writes the headers and both checksums of a frame that has its payload.
void seal(const Header& header, Bytes frame);
/// Returns nothing for another protocol, a fragment, IP options, or lengths that do not fit.
std::optional<Segment> parse_segment(ConstBytes frame);
/// The frame must be one that `parse_segment` takes.
bool has_valid_checksums(ConstBytes frame);
/// The answer to a segment that belongs to no connection (RFC 9293, 3.10.7.1).
Header reset_for(const Segment& segment);

struct Arp {
  bool is_reply = false;
  MacAddress sender_mac{};
  Ipv4 sender_ip{};
  MacAddress target_mac{};
  Ipv4 target_ip{};
};

/// Fills a frame of kArpFrame_B bytes. A request is a broadcast.
void build_arp(const Arp& arp, Bytes frame);
std::optional<Arp> parse_arp(ConstBytes frame);

}  // namespace nicsim::proto::tcp
