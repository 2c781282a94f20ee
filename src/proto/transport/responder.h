#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proto/transport/qp_context.h"
#include "proto/transport/reorder_buffer.h"
#include "sim/ring.h"

namespace nicsim::proto {

/// The receiving side of a QP: responder.cpp keeps packets in sequence and answers duplicates, and
/// execution.cpp checks and carries out each new packet.
class Responder {
 public:
  explicit Responder(QpContext& qp) : qp_(qp) {}

  /// Begins at the QP's receive PSN.
  void start() {
    expected_ = qp_.attributes.receive_psn;
    ack_psn_ = expected_ - 1;
  }
  void reset();

  /// `frame` holds the packet's bytes. It is kept only for selective repeat.
  void on_request(const Packet& packet, const sim::BufferRef& frame);
  /// Returns a frame that was held beyond a gap, if it is next. Give it to `on_request` again.
  sim::BufferRef take_held_frame() { return held_.empty() ? nullptr : held_.take(expected_); }

  void save_result(Psn psn, std::uint64_t original_value);
  [[nodiscard]] std::optional<std::uint64_t> saved_result(Psn psn) const {
    const std::size_t position = record_at(psn);
    return position < records_.size() ? std::optional(records_[position].original_value) : std::nullopt;
  }
  /// The last packet of the response to a READ or atomic has been made, so its record may be reused.
  void note_answered(Psn psn);
  /// The oldest PSN that can still be answered. Responses before it have lost their record.
  [[nodiscard]] Psn oldest_record() const { return records_.empty() ? expected_ : records_.front().first; }

  /// Completes the receive request of an unfinished message as flushed.
  void flush();

  [[nodiscard]] Psn expected_psn() const { return expected_; }
  [[nodiscard]] Msn messages_done() const { return messages_done_; }
  [[nodiscard]] bool has_gap() const { return sent_nak_ || !held_.empty(); }
  [[nodiscard]] std::uint64_t held_B() const { return held_.size_B(); }
  [[nodiscard]] bool lacks_receive() const { return sent_nak_ == Syndrome::rnr_nak; }

 private:
  /// A READ or atomic that can be replayed.
  struct Record {
    Psn first;
    Psn end;
    Segment target;
    bool is_atomic = false;
    bool is_answered = false;
    std::uint64_t original_value = 0;
  };

  /// A SEND, WRITE or RPC write whose last packet has not come.
  struct Message {
    PacketKind kind;
    Segment target;  // from its RETH
    std::uint32_t received_B = 0;
  };

  struct Refusal {
    Syndrome syndrome;
    std::string_view cause;
    /// The status that the receive request completes with, if it is the one at fault.
    Status receive_status = Status::success;
  };
  using Outcome = std::optional<Refusal>;

  // responder.cpp
  void on_reliable(const Packet& packet, const sim::BufferRef& frame);
  void on_unreliable(const Packet& packet);
  void on_datagram(const Packet& packet);
  void on_early(const Packet& packet, const sim::BufferRef& frame);
  void on_duplicate(const Packet& packet);
  void refuse(const Packet& packet, const Refusal& refusal);
  void drop_or_refuse(const Packet& packet, const Refusal& refusal);
  void send_selective_nak(Psn first, std::uint32_t count) {
    qp_.actions.count(Incident::selective_nak_sent);
    qp_.actions.acknowledge({first, {Syndrome::selective_nak, Msn(count)}});
  }
  [[nodiscard]] Aeth ack() const;
  [[nodiscard]] std::size_t record_at(Psn psn) const;

  // execution.cpp
  Outcome execute(const Packet& packet);
  [[nodiscard]] Outcome check_sequence_and_rights(const Packet& packet) const;
  [[nodiscard]] Outcome check_length(const Packet& packet) const;
  Outcome claim_receive();
  Outcome execute_send(const Packet& packet, std::uint32_t offset_B);
  Outcome execute_write(const Packet& packet);
  Outcome execute_rpc(const Packet& packet);
  Outcome execute_fetch(const Packet& packet);
  void scatter(std::uint32_t offset_B, ConstBytes bytes);
  void complete_receive(const Packet& packet, std::uint32_t length_B);
  void fail_receive(Status status);

  QpContext& qp_;
  Psn expected_;
  /// The newest PSN that was accepted and is not a READ's.
  Psn ack_psn_;
  Msn messages_done_;
  /// After a NAK the responder is silent until the expected PSN comes.
  std::optional<Syndrome> sent_nak_;
  std::optional<Message> message_;
  std::optional<ReceiveRequest> receive_;
  sim::Ring<Record> records_;
  ReorderBuffer held_;
  Psn held_end_at_last_nak_;
};

}  // namespace nicsim::proto
