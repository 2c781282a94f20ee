#include "models/link/config.h"

#include <algorithm>

#include "sim/clock.h"

namespace nicsim::link {
namespace {

std::uint64_t ack_loop_B(const Config& link) {
  return link.bytes_in(link.ack_round_trip) + link.longest_frame_B() + link.retry.ack_spacing_B;
}

/// The most that a frame is charged for each byte of the line: the shortest, or the first that takes a credit more.
std::uint32_t worst_markup(const CreditConfig& credits) {
  const auto markup = [&](std::uint32_t frame_B) {
    return sim::divide_up(sim::round_up(frame_B + credits.overhead_B, credits.credit_B),
                          frame_B + proto::kPreamble_B + proto::kFrameGap_B);
  };
  constexpr std::uint32_t kShortest_B = proto::kShortestFrame_B + proto::kFcs_B;
  return std::max(markup(kShortest_B),
                  markup(sim::round_up(kShortest_B + credits.overhead_B, credits.credit_B) - credits.overhead_B + 1));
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

sim::Time Config::ack_time() const { return time_of(ack_loop_B(*this)); }

sim::Time Config::replay_time() const { return retry.replay_fs ? sim::Time(*retry.replay_fs) : 2 * ack_time(); }

std::uint64_t Config::credit_buffer_B() const {
  const std::uint64_t loop_B = bytes_in(credit_round_trip) + credits.min_spacing_B + longest_frame_B();
  const std::uint64_t wanted_B =
      credits.buffer_B.value_or(std::min(worst_markup(credits) * loop_B, kLargestLinkBuffer_B));
  return has_credits() ? wanted_B / credits.credit_B * credits.credit_B : 0;
}

}  // namespace nicsim::link
