#pragma once

#include <optional>

#include "models/roce/ring_fetcher.h"
#include "models/roce/transport.h"
#include "systems/ernic/hardware/reporter.h"

namespace nicsim::ernic {

/// What the QPs of an ERNIC share.
struct Shared {
  sim::Scope scope;
  std::uint32_t prefetch;
  sim::RegisterFile& registers;
  Reporter& reporter;
  roce::RingFetcher& fetcher;
  roce::Transport& transport;
  /// The QP of each of the fetcher's rings.
  std::vector<unsigned> ring_owners{};
  /// How many QPs have a WQE to send, but are at their limit of outstanding requests.
  unsigned held_back = 0;
  sim::StallTimer outstanding_stall{scope.window("ernic.outstanding", sim::WindowDepth::protocol,
                                                 {sim::Lever::queue_pairs, sim::Lever::message_size})};
};

/// One QP's registers and queues. Nothing is latched: a write to a setting changes the QP at once.
class QpBlock {
 public:
  QpBlock(Shared& shared, roce::QueuePair& qp);

  /// Gives the transport's QP what the registers say now.
  void apply();
  /// Forgets the QP's state, after the transport has been reset.
  void reset();
  [[nodiscard]] bool is_enabled() const { return qp_.state() != proto::QpState::reset; }
  [[nodiscard]] bool is_draining() const {
    return (get(proto::ernic::kQpConfig) & proto::ernic::kRecovery) != 0 && send_.incomplete > 0;
  }

  void decode(proto::ConstBytes wqes, sim::SpanId span);
  /// The WQEs that were fetched ahead have been evicted.
  void forget_decoded() {
    send_.decoded_count -= static_cast<std::uint32_t>(send_.decoded.size());
    send_.decoded.clear();
    show_stall();
  }
  const proto::SendWork* peek_send();
  proto::SendWork take_send();

  [[nodiscard]] std::uint32_t free_buffers() const;
  std::optional<proto::ReceiveRequest> take_receive();

  void complete(const proto::Completion& completion, sim::Subject subject);
  void turn_fatal(proto::Status code) {
    if (!std::exchange(is_fatal_, true)) {
      shared_.reporter.log(
          proto::ernic::FatalEntry{static_cast<std::uint16_t>(code), static_cast<std::uint16_t>(number_), 0});
    }
  }
  [[nodiscard]] bool is_in_partition(std::uint16_t key) const {
    return ((qp_.connection.qp.attributes.partition_key ^ key) & 0x7FFF) == 0;
  }

  std::uint8_t last_syndrome = 0;

 private:
  struct SendSide {
    std::optional<roce::RingFetcher::RingId> ring;
    sim::Ring<proto::SendWork> decoded;
    /// The value of SQPI, and whether software lets it wrap at the depth.
    std::uint32_t index = 0;
    bool wraps_at_depth = false, wraps_to_zero = false;
    /// These count WQEs without wrapping. The remainder by the depth is a slot of the ring.
    std::uint32_t posted = 0, completed = 0;
    std::uint32_t decoded_count = 0, taken_count = 0;
    /// WQEs that the transport has not taken, that it is working on, and that CQHEAD does not show yet.
    std::uint32_t untaken = 0, outstanding = 0, incomplete = 0;
  };

  [[nodiscard]] std::uint32_t get(const sim::RegisterSpec& spec) const {
    return static_cast<std::uint32_t>(shared_.registers[proto::ernic::of_qp(spec, number_)]);
  }
  [[nodiscard]] sim::BusAddress get(const proto::ernic::AddressRegisters& address) const {
    return {std::uint64_t{get(address.high)} << 32U | get(address.low)};
  }
  [[nodiscard]] std::uint32_t send_depth() const { return get(proto::ernic::kDepths) & 0xFFFFU; }
  [[nodiscard]] std::uint32_t receive_depth() const { return get(proto::ernic::kDepths) >> 16U; }
  [[nodiscard]] std::uint32_t buffer_B() const {
    return (get(proto::ernic::kQpConfig) >> 16U) * proto::ernic::kReceiveUnit_B;
  }
  [[nodiscard]] sim::BusAddress next_buffer() const {
    return get(proto::ernic::kReceiveBase) + (std::uint64_t{next_buffer_} * buffer_B());
  }

  void add_status_registers();
  [[nodiscard]] proto::Route route() const;
  [[nodiscard]] proto::QpAttributes attributes() const;
  void disable();
  void on_send_doorbell(std::uint32_t index);
  /// What SQPI was, so many WQEs ago.
  [[nodiscard]] std::uint32_t index_before(std::uint32_t wqes) const {
    const bool is_of_last_lap = send_.wraps_at_depth && wqes > 0 && wqes >= send_.index + (send_.wraps_to_zero ? 1 : 0);
    return (send_.index - wqes + (is_of_last_lap ? send_depth() : 0)) & 0xFFFFU;
  }
  [[nodiscard]] std::uint32_t status() const;
  proto::SendWork work_of(const proto::ernic::Wqe& wqe);
  void complete_receive(const proto::Completion& completion, sim::Subject subject);
  void write_then(sim::BusAddress address, proto::ConstBytes bytes, sim::Subject subject,
                  const std::function<void()>& then);
  void publish(const proto::ernic::AddressRegisters& word, std::uint32_t index, proto::ernic::Interrupt cause,
               sim::Subject subject);
  void warn_once(const std::string& text);
  void show_stall();

  Shared& shared_;
  roce::QueuePair& qp_;
  unsigned number_;
  SendSide send_;
  std::uint32_t next_buffer_ = 0;
  /// The value of STATRQPIDB.
  std::uint32_t receive_head_ = 0;
  bool is_fatal_ = false;
  bool has_warned_ = false;
  bool is_held_back_ = false;
};

}  // namespace nicsim::ernic
