#include "systems/suet/formats/sender.h"

#include <utility>

namespace nicsim::proto::suet {

void Sender::describe(PacketNumber psn, Header& header) const {
  header.type = Type::request;
  header.next = Header::kCommands;
  header.psn = psn;
  if (!is_open_) {
    header.flags |= Header::kOpens;
    header.destination = static_cast<std::uint16_t>(psn.since(opened_with_));
  }
}

Sender::Sent& Sender::send(Sent sent, bool is_last_queued, sim::Time now, Header& header) {
  // No further request is likely to come that the ACK could wait for.
  if ((window_.empty() && is_last_queued) || window_.size() + 1 == rules_.window) {
    header.flags |= Header::kWantsAck;
  }
  describe(window_.end(), header);
  patience_.start(rules_, now);
  return window_.push(std::move(sent));
}

void Sender::on_ack(PacketNumber last) {
  is_open_ = true;
  if (window_.holds(last)) {
    acknowledged_until_ = std::max(acknowledged_until_, last + 1);
  }
}

std::optional<Sender::Sent> Sender::take_finished(sim::Time now) {
  if (window_.empty()) {
    return std::nullopt;
  }
  const Sent& first = window_[oldest()];
  if (!first.responses.owner && (first.awaits_responses || oldest() >= acknowledged_until_)) {
    return std::nullopt;
  }
  acknowledged_until_ = std::max(acknowledged_until_, oldest() + 1);
  if (first.responses.owner && rules_.resends) {
    clear_at_ = std::min(clear_at_, now + rules_.reply_time + rules_.ack_delay);
  }
  has_gone_back_for_oldest_ = false;
  patience_.stop();
  if (window_.size() > 1) {
    patience_.start(rules_, now);
  }
  return window_.pop();
}

void Sender::go_back(PacketNumber psn) {
  if (rules_.resends) {
    window_.go_back(psn);
  } else {
    has_failed_ = true;
  }
}

void Sender::find_lost_responses(PacketNumber last) {
  if (window_.holds(last) && !std::exchange(has_gone_back_for_oldest_, true)) {
    go_back(oldest());
  }
}

void Sender::on_nack(PacketNumber expected) {
  is_open_ = true;
  if (window_.holds(expected)) {
    go_back(window_.has_resend() ? std::min(expected, window_.next_resend()) : expected);
  }
}

// With nothing to resend it can only wait longer: the packet may be in a queue.
sim::Time Sender::on_time(sim::Time now) {
  const sim::Time waited = patience_.run_out(rules_, now);
  if (waited > sim::Time{} && rules_.resends) {
    window_.go_back(oldest());
  }
  return waited;
}

std::uint64_t Sender::close() {
  std::uint64_t held_B = 0;
  while (!window_.empty()) {
    held_B += window_.pop().body.held_B;
  }
  patience_.stop();
  clear_at_ = sim::kNever;
  return held_B;
}

}  // namespace nicsim::proto::suet
