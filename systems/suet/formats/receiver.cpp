#include "systems/suet/formats/receiver.h"

#include <utility>

namespace nicsim::proto::suet {

Receiver::Verdict Receiver::on_request(const Header& request, sim::Time now) {
  if (!std::exchange(is_open_, true)) {
    finished_until_ = request.psn - request.destination;
    window_ = ReceiveWindow(finished_until_);
  }
  const Verdict verdict = window_.offer(request.psn);
  if (verdict == Verdict::new_gap) {
    nack_at_ = now + rules_.reply_time;
    out_of_order_ = request.psn;
  } else if (verdict == Verdict::taken) {
    nack_at_ = sim::kNever;
  } else if (verdict == Verdict::duplicate) {
    if (Held* held = find_sent(request.psn)) {
      send_again(*held);
    } else {
      ack_at_ = std::min(ack_at_, now + rules_.reply_time);
    }
  }
  return verdict;
}

void Receiver::finish(bool is_urgent, sim::Time ready, sim::Subject subject) {
  ++finished_until_;
  ack_at_ = std::min(ack_at_, ready + (is_urgent ? sim::Time{} : rules_.ack_delay));
  acknowledged_ = subject;
}

void Receiver::finish(Body responses, bool has_error) {
  held_.push({finished_until_, std::move(responses), has_error});
  ++finished_until_;
}

std::uint64_t Receiver::on_clear(PacketNumber last, sim::Time now) {
  std::uint64_t freed_B = 0;
  for (; sent_ > 0 && held_.front().psn <= last; --sent_) {
    const Held cleared = held_.pop();
    freed_B += cleared.responses.held_B;
    if (cleared.has_error && cleared.psn + 1 != finished_until_) {
      ack_at_ = std::min(ack_at_, now + rules_.reply_time);
    }
  }
  if (freed_B > 0) {
    patience_.stop();
    if (sent_ > 0) {
      patience_.start(rules_, now);
    }
  }
  return freed_B;
}

bool Receiver::add_ack(Header& request) {
  if (ack_at_ == sim::kNever) {
    return false;
  }
  ack_at_ = sim::kNever;
  request.flags |= Header::kCarriesAck;
  request.detail = static_cast<std::uint16_t>(cumulative().value());
  return true;
}

/// Returns null if the responses that were asked for again have been cleared since.
Receiver::Held* Receiver::next_responses(sim::Time now) {
  while (!asked_for_.empty()) {
    if (Held* held = find_sent(asked_for_.pop())) {
      held->is_asked_for = false;
      return held;
    }
  }
  if (!has_responses()) {
    return nullptr;
  }
  Held& held = held_[sent_++];
  if (rules_.resends || held.has_error) {
    patience_.start(rules_, now);
  }
  return &held;
}

Receiver::Answer Receiver::take_answer(bool wants_clear, sim::Time now) {
  if (nack_at_ <= now) {
    nack_at_ = sim::kNever;
    return {{.type = Type::nack, .detail = Header::kOutOfOrder, .psn = out_of_order_, .subject = window_.expected()}};
  }
  const std::size_t sent_before = sent_;
  const Held* held = next_responses(now);
  Answer answer{{.type = Type::ack, .psn = cumulative()}, {.owner = {}, .subject = std::exchange(acknowledged_, {})}};
  ack_at_ = sim::kNever;
  if (held != nullptr) {
    answer.header.next = Header::kResponses;
    answer.header.detail = static_cast<std::uint16_t>(held->psn.since(answer.header.psn));
    answer.body = held->responses;
  }
  if (sent_ > sent_before && (rules_.resends || is_stopped_by_error())) {
    answer.kept_B = answer.body.held_B;
  } else if (sent_ > sent_before) {
    answer.released_B = answer.body.held_B;
    held_.drop_front();
    --sent_;
  }
  if (std::exchange(is_reminding_, false) || is_stopped_by_error() || (wants_clear && sent_ > 0)) {
    answer.header.flags |= Header::kWantsClear;
  }
  return answer;
}

// The responses may be what was lost. Their request cannot ask again while it waits behind others for this buffer.
void Receiver::on_time(sim::Time now) {
  if (patience_.run_out(rules_, now) > sim::Time{}) {
    is_reminding_ = true;
    send_again(held_.front());
  }
}

Receiver::Holdings Receiver::close() {
  Holdings holdings;
  for (std::size_t i = 0; i < held_.size(); ++i) {
    (i < sent_ ? holdings.sent_B : holdings.unsent_B) += held_[i].responses.held_B;
  }
  held_.clear();
  sent_ = 0;
  asked_for_.clear();
  patience_.stop();
  ack_at_ = nack_at_ = sim::kNever;
  return holdings;
}

}  // namespace nicsim::proto::suet
