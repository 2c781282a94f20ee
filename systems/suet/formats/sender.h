#pragma once

#include <optional>
#include <utility>

#include "proto/go_back_n.h"
#include "systems/suet/formats/frame.h"
#include "systems/suet/formats/rules.h"

namespace nicsim::proto::suet {

/// The half of a RODL connection that sends requests.
class Sender {
 public:
  struct Sent {
    Body body;
    std::uint32_t commands = 0;
    /// Only an ACK with its responses finishes such a packet. A cumulative ACK does not.
    bool awaits_responses = false;
    Body responses{};
  };

  /// A sender that is not open says so in its requests, until it hears from the other end.
  Sender(const Rules& rules, PacketNumber first, bool is_open)
      : rules_(rules), window_(first), opened_with_(first), acknowledged_until_(first), is_open_(is_open) {}

  [[nodiscard]] bool is_full() const { return window_.size() == rules_.window; }
  [[nodiscard]] bool has_room() const { return !is_full() && !has_resend(); }
  [[nodiscard]] bool has_resend() const { return window_.has_resend(); }

  [[nodiscard]] PacketNumber oldest() const { return window_.first(); }
  /// Whether a packet was lost for good: resending is off, or the retries are spent.
  [[nodiscard]] bool has_failed() const { return has_failed_ || patience_.is_lost(rules_); }

  // Each fills in a request, all but its PDCs, and returns what it carries.
  Sent& send(Sent sent, bool is_last_queued, sim::Time now, Header& header);
  Sent& resend(Header& header) {
    describe(window_.take_resend(), header);
    header.flags |= Header::kIsResent;
    return window_[header.psn];
  }
  /// Puts this half's clear into a request that has no ACK to carry.
  void add_clear(Header& header) {
    header.detail = static_cast<std::uint16_t>((oldest() - 1).since(header.psn));
    clear_at_ = is_clear_urgent_ ? clear_at_ : sim::kNever;
  }

  void on_ack(PacketNumber last);
  void on_carried_ack(std::uint16_t low_bits) {
    on_ack(oldest() + static_cast<std::uint16_t>(low_bits - oldest().value()));
  }
  void on_responses(PacketNumber psn, Body responses) {
    if (window_.holds(psn)) {
      window_[psn].responses = std::move(responses);
    }
  }
  /// The oldest packet, once it is acknowledged.
  std::optional<Sent> take_finished(sim::Time now);
  /// An ACK packet comes after the responses that it covers, so any that are still missing were lost.
  void find_lost_responses(PacketNumber last);
  void on_nack(PacketNumber expected);
  void hurry_clear(sim::Time now) {
    is_clear_urgent_ = true;
    clear_at_ = std::min(clear_at_, now + rules_.reply_time);
  }

  [[nodiscard]] bool owes_clear(sim::Time now) const { return clear_at_ <= now; }
  Header take_clear() {
    clear_at_ = sim::kNever;
    is_clear_urgent_ = false;
    return {.type = Type::control, .next = Header::kClear, .flags = Header::kIsOrdered, .subject = oldest() - 1};
  }

  /// The next instant after `now` at which something falls due.
  [[nodiscard]] sim::Time next_event(sim::Time now) const {
    return std::min(patience_.deadline(), clear_at_ > now ? clear_at_ : sim::kNever);
  }
  /// Returns the length of the timeout that has run out, or zero.
  sim::Time on_time(sim::Time now);
  /// Gives up its packets, and returns what they held.
  std::uint64_t close();

 private:
  void describe(PacketNumber psn, Header& header) const;
  void go_back(PacketNumber psn);

  const Rules& rules_;
  SendWindow<PacketNumber, Sent> window_;
  PacketNumber opened_with_;
  PacketNumber acknowledged_until_;
  bool is_open_;
  bool has_failed_ = false;
  bool has_gone_back_for_oldest_ = false;
  /// An urgent clear cannot ride in a request, which may be stuck behind those that wait for it.
  bool is_clear_urgent_ = false;
  sim::Time clear_at_ = sim::kNever;
  Patience patience_;
};

}  // namespace nicsim::proto::suet
