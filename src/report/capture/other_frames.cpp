#include "report/capture/other_frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "proto/wire/packet.h"

namespace nicsim::capture {
namespace {

using Kind = OtherFrames::Kind;

constexpr std::uint16_t kEtherTypeRoceV1 = 0x8915;
/// The outer tag of IEEE 802.1ad.
constexpr std::uint16_t kEtherTypeServiceVlan = 0x88A8;
constexpr unsigned kIpProtocolUdp = 17;
constexpr unsigned kIpProtocolGre = 47;
constexpr std::uint16_t kVxlanPort = 4789;

/// `packet` begins with an IP header.
Kind kind_of_ip(proto::ConstBytes packet, bool is_v6) {
  const std::size_t protocol_offset = is_v6 ? 6 : 9;
  const std::size_t header_B = is_v6 ? proto::kIpv6Header_B : proto::kIpv4Header_B;
  if (packet.size() <= protocol_offset) {
    return Kind::cut_short;
  }
  if (packet[protocol_offset] != kIpProtocolUdp) {
    return packet[protocol_offset] == kIpProtocolGre ? Kind::tunnelled : Kind::unrelated;
  }
  if (packet.size() < header_B + proto::kUdpHeader_B) {
    return Kind::cut_short;
  }
  return proto::FieldReader(packet.subspan(header_B + 2)).u16() == kVxlanPort ? Kind::tunnelled : Kind::unrelated;
}

/// A pause frame shows its opcode long before its padding ends, and a capture may have cut that off.
bool is_pause(proto::ConstBytes frame) {
  std::array<std::uint8_t, proto::kShortestFrame_B> padded{};
  std::ranges::copy(frame.first(std::min(frame.size(), padded.size())), padded.begin());
  return proto::parse_pause_frame(padded).has_value();
}

Kind kind_of_frame(proto::ConstBytes frame) {
  if (is_pause(frame)) {
    return Kind::pause;
  }
  bool has_outer_tag = false;
  for (std::size_t tags = 0; frame.size() >= proto::kEthernetHeader_B; ++tags) {
    const std::uint16_t type = proto::ether_type(frame);
    if (type == kEtherTypeRoceV1) {
      return Kind::roce_v1;
    }
    if (type == proto::kEtherTypeIpv4 || type == proto::kEtherTypeIpv6) {
      return has_outer_tag ? Kind::stacked_tags
                           : kind_of_ip(frame.subspan(proto::kEthernetHeader_B), type == proto::kEtherTypeIpv6);
    }
    if (type != proto::kEtherTypeVlan && type != kEtherTypeServiceVlan) {
      return Kind::unrelated;
    }
    has_outer_tag = tags > 0 || type == kEtherTypeServiceVlan;
    frame = frame.subspan(proto::kVlanTag_B);
  }
  return Kind::cut_short;
}

}  // namespace

void OtherFrames::add(proto::ConstBytes frame) {
  const Kind kind = kind_of_frame(frame);
  ++counts_.at(static_cast<std::size_t>(kind));
  longest_cut_B_ = std::max(longest_cut_B_, kind == Kind::cut_short ? frame.size() : 0);
}

void OtherFrames::for_each_kind(const std::function<void(std::string_view, std::uint64_t)>& visit) const {
  visit("RoCEv1 frames, which are not checked", count(Kind::roce_v1));
  visit("frames that are cut too early to tell whether they are RoCEv2", count(Kind::cut_short));
  visit("frames with an outer VLAN tag, which are not checked", count(Kind::stacked_tags));
  visit("frames in a GRE, ERSPAN or VXLAN tunnel, which are not checked", count(Kind::tunnelled));
  visit("pause frames", count(Kind::pause));
  visit("other frames that are not RoCEv2", count(Kind::unrelated));
}

std::string OtherFrames::explanation() const {
  const std::uint64_t frames = std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
  std::vector<std::string> causes;
  const auto add = [&](Kind kind, std::string_view cause) {
    if (count(kind) > 0) {
      causes.push_back(fmt::format(
          "{} {}", count(kind) == frames ? "These" : fmt::format("{} of its {} frames", count(kind), frames), cause));
    }
  };
  add(Kind::roce_v1,
      "are RoCEv1 frames (EtherType 0x8915), and check reads only RoCEv2. For that, run the traffic on a GID of type "
      "RoCE v2, which perftest's -x chooses");
  add(Kind::cut_short, explain_early_cut(longest_cut_B_));
  add(Kind::stacked_tags,
      "have an outer VLAN tag (QinQ), which check does not look behind. Remove it with editcap -L -C 12:4");
  add(Kind::tunnelled,
      "are in a GRE, ERSPAN or VXLAN tunnel, which check does not look into. Remove the outer headers with editcap -L "
      "-C and their length, which is 50 for ERSPAN II and VXLAN over IPv4");
  if (causes.empty() || count(Kind::unrelated) > frames / 2) {
    causes.push_back(
        fmt::format("None of its {} frames is RoCEv2, which is UDP to port 4791. RDMA bypasses the kernel, so to see "
                    "it, capture on "
                    "the RDMA device or a mirror port",
                    frames));
  }
  return fmt::format("{}", fmt::join(causes, ". "));
}

std::string explain_early_cut(std::size_t length_B) {
  return fmt::format(
      "are cut to {} B, before the transport header ends. Capture again with a snapshot length of 128 or more, also at "
      "any mirror port",
      length_B);
}

}  // namespace nicsim::capture
