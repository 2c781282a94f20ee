#include "proto/wire/icrc.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>

namespace nicsim::proto {
namespace {

/// Stands in for InfiniBand's local route header.
constexpr std::size_t kOnes_B = 8;
/// Holds all the headers, or all of a short packet.
constexpr std::size_t kHead_B = 128;

std::uint32_t compute_icrc(const Layout& layout, ConstBytes frame) {
  const ConstBytes covered = frame.subspan(layout.ip_offset_B, layout.icrc_offset_B() - layout.ip_offset_B);
  // The vector CRC is fastest on a multiple of 256 B, which a full payload is.
  const std::size_t copied_B =
      covered.size() <= kHead_B - kOnes_B ? covered.size() : layout.payload_offset_B - layout.ip_offset_B;
  std::array<std::uint8_t, kHead_B> head;  // NOLINT(*-member-init): filled as far as it is used
  std::fill_n(head.begin(), kOnes_B, 0xFF);
  const Bytes ip = std::span(head).subspan(kOnes_B);
  std::ranges::copy(covered.first(copied_B), ip.begin());

  // Routers may change these fields, so they count as ones.
  const bool is_v6 = ip[0] >> 4U == 6;
  if (is_v6) {
    ip[0] |= 0x0FU;
    ip[1] = ip[2] = ip[3] = ip[7] = 0xFF;  // traffic class, flow label, hop limit
  } else {
    ip[1] = ip[8] = ip[10] = ip[11] = 0xFF;  // type of service, time to live, checksum
  }
  const Bytes udp = ip.subspan(is_v6 ? kIpv6Header_B : kIpv4Header_B);
  udp[6] = udp[7] = udp[kUdpHeader_B + 4] = 0xFF;  // checksum; FECN and BECN

  const std::uint32_t crc = crc32_gzip_refl(0, head.data(), kOnes_B + copied_B);
  const ConstBytes rest = covered.subspan(copied_B);
  return rest.empty() ? crc : crc32_gzip_refl(crc, rest.data(), rest.size());
}

}  // namespace

void seal(const Layout& layout, Bytes frame) {
  boost::endian::store_little_u32(&frame[layout.icrc_offset_B()], compute_icrc(layout, frame));
}

bool has_valid_icrc(const Packet& packet) {
  return boost::endian::load_little_u32(&packet.frame[packet.layout.icrc_offset_B()]) ==
         compute_icrc(packet.layout, packet.frame);
}

}  // namespace nicsim::proto
