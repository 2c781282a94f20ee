#include "models/link/config.h"

#include <algorithm>

#include "sim/clock.h"

namespace nicsim::link {
namespace {

/// From a frame's first bit until its ACK is back, at the most.
std::uint64_t ack_loop_B(const Config& link) {
  return link.bytes_in(link.ack_round_trip) + link.longest_frame_B() + link.retry.ack_spacing_B;
}

}  // namespace

std::uint64_t Config::bytes_in(sim::Time time) const {
  return static_cast<std::uint64_t>(sim::Clock(rate.byte_rate()).cycle_at(time).count);
}

sim::Time Config::time_of(std::uint64_t length_B) const {
  return sim::Clock(rate.byte_rate()).time_of({static_cast<std::int64_t>(length_B)});
}

std::uint64_t Config::replay_buffer_B() const {
  return retry.is_enabled
             ? retry.buffer_B.value_or(std::min(ack_loop_B(*this) + longest_frame_B(), kLargestLinkBuffer_B))
             : 0;
}

sim::Time Config::replay_time() const {
  return retry.replay_fs ? sim::Time(*retry.replay_fs) : 2 * time_of(ack_loop_B(*this));
}

// A frame that just exceeds one credit is charged for nearly twice its bytes.
std::uint64_t Config::credit_buffer_B() const {
  const std::uint64_t loop_B = bytes_in(credit_round_trip) + credits.min_spacing_B + longest_frame_B();
  const std::uint64_t wanted_B = credits.buffer_B.value_or(std::min(2 * loop_B, kLargestLinkBuffer_B));
  return has_credits() ? wanted_B / credits.credit_B * credits.credit_B : 0;
}

}  // namespace nicsim::link
