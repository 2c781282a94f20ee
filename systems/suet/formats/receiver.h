#pragma once

#include <optional>
#include <utility>

#include "proto/go_back_n.h"
#include "systems/suet/formats/frame.h"
#include "systems/suet/formats/rules.h"

namespace nicsim::proto::suet {

/// The half of a RODL connection that takes requests, and acknowledges them once they are finished.
///
/// Responses travel in ACKs, and are held until they are cleared, so that a request that comes again is answered and
/// not carried out again. A cumulative ACK stands for success, so none passes an error that has not been cleared.
class Receiver {
 public:
  using Verdict = ReceiveWindow<PacketNumber>::Verdict;

  /// Without a first PSN, it waits for a request that opens it.
  Receiver(const Rules& rules, std::optional<PacketNumber> first)
      : rules_(rules), window_(first.value_or(PacketNumber())), finished_until_(window_.expected()), is_open_(first) {}

  Verdict on_request(const Header& request, sim::Time now);
  /// Finishes the oldest request that was taken. Its ACK may leave from `ready` on.
  void finish(bool is_urgent, sim::Time ready, sim::Subject subject);
  void finish(Body responses, bool has_error);
  /// Drops the responses up to `last`, and returns the bytes that they held.
  std::uint64_t on_clear(PacketNumber last, sim::Time now);

  /// Makes a request of the other half carry the ACK, if one is owed.
  bool add_ack(Header& request);

  struct Answer {
    Header header;
    Body body{};
    /// What the responses take of their buffer, if they leave for the first time: they are either kept or released.
    std::uint32_t kept_B = 0, released_B = 0;
  };
  [[nodiscard]] bool has_answer(sim::Time now) const { return std::min(nack_at_, ack_at_) <= now || has_responses(); }
  /// An ACK or a NACK, all but its PDCs. `wants_clear` asks for the clear at once.
  Answer take_answer(bool wants_clear, sim::Time now);

  /// The next instant after `now` at which something falls due.
  [[nodiscard]] sim::Time next_event(sim::Time now) const {
    return std::min(
        {patience_.deadline(), ack_at_ > now ? ack_at_ : sim::kNever, nack_at_ > now ? nack_at_ : sim::kNever});
  }
  void on_time(sim::Time now);
  [[nodiscard]] bool has_failed() const { return patience_.is_lost(rules_); }
  struct Holdings {
    std::uint64_t sent_B = 0, unsent_B = 0;
  };
  /// Gives up its responses.
  Holdings close();

 private:
  struct Held {
    PacketNumber psn;
    Body responses;
    bool has_error = false;
    bool is_asked_for = false;
  };

  [[nodiscard]] bool is_stopped_by_error() const { return sent_ > 0 && held_[sent_ - 1].has_error; }
  [[nodiscard]] bool has_responses() const {
    return !asked_for_.empty() || (sent_ < held_.size() && !is_stopped_by_error());
  }
  [[nodiscard]] PacketNumber cumulative() const {
    const std::size_t first_unsettled = is_stopped_by_error() ? sent_ - 1 : sent_;
    return (first_unsettled < held_.size() ? held_[first_unsettled].psn : finished_until_) - 1;
  }
  Held* find_sent(PacketNumber psn) {
    const std::span sent(held_.begin(), sent_);
    const auto found = std::ranges::lower_bound(sent, psn, {}, &Held::psn);
    return found != sent.end() && found->psn == psn ? &*found : nullptr;
  }
  void send_again(Held& held) {
    if (!std::exchange(held.is_asked_for, true)) {
      asked_for_.push(held.psn);
    }
  }
  Held* next_responses(sim::Time now);

  const Rules& rules_;
  ReceiveWindow<PacketNumber> window_;
  PacketNumber finished_until_;
  bool is_open_;
  /// No clear has come in time, so the next ACK asks for one.
  bool is_reminding_ = false;
  /// The first `sent_` have left at least once.
  sim::Ring<Held> held_;
  std::size_t sent_ = 0;
  sim::Ring<PacketNumber> asked_for_;
  sim::Time ack_at_ = sim::kNever, nack_at_ = sim::kNever;
  PacketNumber out_of_order_;
  sim::Subject acknowledged_{};
  Patience patience_;
};

}  // namespace nicsim::proto::suet
