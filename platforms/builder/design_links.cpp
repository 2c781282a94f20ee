// What follows from the two ends of each link.

#include <fmt/format.h>

#include <bit>
#include <tuple>

#include "config/quantity.h"
#include "platforms/builder/design.h"

namespace nicsim::platforms {
namespace {

network::Reaction reaction_of_nic(const NodeConfig& node, const link::Config& link) {
  const cmac::Config& mac = node.cmac;
  // RS-FEC at its slowest each way, and an edge for each change of clock.
  const sim::Cycles fec_and_edges = mac.correction_cycles(link.rate) + sim::Cycles{7 + 2};
  const sim::Clock core(node.nic.clock);
  const std::uint64_t longest_B = link.longest_frame_B();
  const sim::Cycles beats{static_cast<std::int64_t>(sim::divide_up<std::uint64_t>(longest_B, node.nic.width_B()))};
  const sim::Time in_mac =
      sim::Clock(cmac::kCoreClock).time_of(mac.rx_cycles + mac.tx_cycles + mac.sync_cycles + fec_and_edges) +
      2 * mac.serdes_latency();
  // The FIFO holds most of the line's time when its frames are shortest, and takes one more while it is not full.
  return {in_mac + core.time_of(node.nic.sync_cycles + node.nic.tx_cycles + beats + sim::Cycles{1}),
          (2UL * mac.tx_fifo_B) + longest_B + proto::kFraming_B, in_mac};
}

network::Reaction reaction_of_xpu(const xpu::Config& xpu) {
  const sim::Cycles in_mac = xpu.mac_rx_cycles + xpu.mac_tx_cycles + sim::Cycles{3};
  return {xpu.time_of(in_mac + xpu.unpack_cycles), 0, xpu.time_of(in_mac)};
}

/// A NIC withholds credits from when its buffer is past XOFF, so what the sender still has must fit above that.
void check_room_for_credits(const NodeConfig& node, const link::Config& link) {
  const std::uint64_t needed_B = (link.credit_buffer_B() * static_cast<unsigned>(std::popcount(link.pause_classes()))) +
                                 (2UL * link.longest_frame_B()) + link.bytes_in(reaction_of_nic(node, link).time);
  if (std::uint64_t{node.nic.rx_buffer_B} * (100 - node.nic.xoff_percent) / 100 < needed_B) {
    node.params.refuse(
        "nic.rx_buffer",
        fmt::format("with credits it needs {} KiB above nic.xoff_percent; raise it, or lower link.cbfc.buffer",
                    sim::divide_up(needed_B, sim::kKiB)));
  }
}

}  // namespace

link::Config Design::link_of(const network::Link& edge) const {
  link::Config own = link;
  own.rate = edge.rate;
  own.delay = edge.delay;
  return own;
}

link::Config Design::link_of(unsigned node) const { return link_of(graph.link_at({{false, node}, 0})); }

network::Reaction Design::reaction_of(network::Vertex vertex) const {
  return vertex.is_switch ? network::reaction_of(switches)
         : suet           ? reaction_of_xpu(xpus[vertex.index].endpoint)
                          : reaction_of_nic(nodes[vertex.index], link_of(vertex.index));
}

void Design::find_round_trips() {
  for (const network::Link& edge : graph.links()) {
    const network::Reaction one = reaction_of(edge.ends[0].vertex);
    const network::Reaction other = reaction_of(edge.ends[1].vertex);
    link.ack_round_trip = std::max(link.ack_round_trip, 2 * edge.delay + one.mac_time + other.mac_time);
    link.credit_round_trip = std::max(link.credit_round_trip, 2 * edge.delay + one.time + other.time);
  }
}

sim::Time Design::suet_timeout() const {
  if (suet->timeout_fs) {
    return sim::Time(*suet->timeout_fs);
  }
  constexpr sim::Time kLeast = std::chrono::microseconds(20);
  constexpr int kMostLinksOnWay = 6;
  sim::Time longest_turn{}, longest_replay{};
  for (unsigned node = 0; node < xpus.size(); ++node) {
    const link::Config own = link_of(node);
    const xpu::Config& xpu = xpus[node].endpoint;
    const std::uint64_t stores_B = link.has_credits() ? own.credit_buffer_B() : xpu.resend_buffer_B;
    longest_turn = std::max(longest_turn, own.time_of(std::max<std::uint64_t>(stores_B, xpu.load_buffer_B)));
    longest_replay = std::max(longest_replay, link.retry.is_enabled ? own.replay_time() : sim::Time{});
  }
  // A packet may wait at one port for all that the others have in flight, and its ACK likewise.
  return std::max(kLeast, (kMostLinksOnWay * link.credit_round_trip) + (2 * suet->ack_delay) +
                              (2 * (std::ssize(xpus) - 1) * longest_turn) +
                              (longest_replay * (link.retry.replay_limit + 1)));
}

void Design::check_link_layer() {
  if (link.has_credits() && graph.switches() > 0 && link.credits.credit_B % switches.cell_B != 0) {
    link.credits.params.refuse("credit_size", "it must be a multiple of switch.cell");
  }
  if (link.has_credits() && switches.headroom_B) {
    switches.params.refuse("headroom", "with credits, a port's own room is link.cbfc.buffer; leave this out");
  }
  for (unsigned node = 0; link.has_credits() && node < nodes.size(); ++node) {
    check_room_for_credits(nodes[node], link_of(node));
  }
  for (unsigned node = 0; node < xpus.size(); ++node) {
    std::ignore = xpus[node].endpoint.receive_buffer_B(link_of(node));
  }
  for (const network::Link& edge : graph.links()) {
    if (const link::Config own = link_of(edge); own.retry.is_enabled && own.replay_time() <= own.ack_time()) {
      link.retry.params.refuse(
          "replay_time", fmt::format("an ACK can take {:.0f} ns to come back; raise it", sim::to_ns(own.ack_time())));
    }
  }
  if (suet && suet->resends && link.retry.is_enabled &&
      suet_timeout() <= link.replay_time() * (link.retry.replay_limit + 1)) {
    graph.warnings.emplace_back("suet.timeout can run out while LLR still replays, so both may resend one loss");
  }
}

}  // namespace nicsim::platforms
