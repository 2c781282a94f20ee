#pragma once

#include "models/network/graph.h"
#include "proto/wire/ethernet.h"
#include "sim/clock.h"

namespace nicsim::network {

/// How the sender at the far end of a link obeys a pause.
struct Reaction {
  /// The time from the pause's last bit until no further frame is chosen, plus that from a choice to the line.
  sim::Time time{};
  /// Bytes on the line that are past that choice, besides the frame that is leaving.
  std::uint64_t committed_B = 0;
  /// The time through the sender's MAC alone, in and out again.
  sim::Time mac_time{};
};

inline Reaction reaction_of(const SwitchConfig& config) {
  const auto time_with = [&](sim::Cycles ingress) {
    return sim::Clock(config.clock).time_of(ingress + config.egress_cycles + sim::Cycles{2});
  };
  return {time_with(config.ingress_cycles), 0, time_with(config.cycles_in_mac())};
}

/// The most that can come in by a port from the frame that starts a pause on, in whole cells of the worst size of
/// frame.
inline std::uint64_t headroom_bound_B(const SwitchConfig& config, const link::Config& link, const Reaction& peer) {
  const auto on_line_B = [](std::uint64_t frame_B) { return frame_B + proto::kFraming_B; };
  const sim::Time loop = reaction_of(config).time + 2 * link.delay + peer.time;
  // The frame that starts it, one that the pause must wait for, one that the peer has begun, and the pause itself.
  // A pause cuts no frame short (IEEE 802.3 31B.3.7), and stops no replay.
  const std::uint64_t line_B = link.bytes_in(loop) + (3 * on_line_B(link.longest_frame_B())) +
                               on_line_B(proto::kShortestFrame_B) + peer.committed_B + (2 * link.replay_buffer_B());
  const std::uint64_t cells = std::max(sim::divide_up(line_B, on_line_B(proto::kShortestFrame_B)),
                                       sim::divide_up(2 * line_B, on_line_B(config.cell_B + 1)));
  return cells * config.cell_B;
}

}  // namespace nicsim::network
