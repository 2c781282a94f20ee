#include "systems/suet/hardware/config.h"

#include <fmt/format.h>

namespace nicsim::xpu {

std::uint32_t ProtocolConfig::packet_overhead_B(const link::Config& link) const {
  const std::uint32_t ethernet_B = proto::kEthernetHeader_B + (link.vlan != 0 ? proto::kVlanTag_B : 0);
  return encapsulation(link).size_B() - ethernet_B + proto::suet::kHeader_B + proto::suet::kCrc_B;
}

std::uint32_t ProtocolConfig::needed_mtu_B(const link::Config& link) const {
  constexpr std::uint32_t kMostPadding_B = 3;
  return packet_overhead_B(link) + payload_B + (commands * (command_overhead_B() + kMostPadding_B));
}

std::uint64_t headroom_B(const link::Config& link) {
  if (link.flow_control != link::FlowControl::pfc) {
    return link.credit_buffer_B();
  }
  // The frame that starts the pause, one that it waits for, and one that the peer has begun. No pause stops a replay.
  return link.bytes_in(link.credit_round_trip) + (3UL * link.longest_frame_B()) + link.replay_buffer_B();
}

std::uint64_t Config::receive_buffer_B(const link::Config& link) const {
  const std::uint64_t least_B = headroom_B(link) + (link.has_credits() ? 0 : link.longest_frame_B());
  if (rx_buffer_B && *rx_buffer_B < least_B) {
    params.refuse("rx_buffer",
                  fmt::format("flow control needs {} KiB on this link; raise it{}", sim::divide_up(least_B, sim::kKiB),
                              link.has_credits() ? ", or lower link.cbfc.buffer" : ""));
  }
  return rx_buffer_B.value_or(std::max(256 * sim::kKiB, 2 * least_B));
}

}  // namespace nicsim::xpu
