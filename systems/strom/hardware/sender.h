#pragma once

#include <set>

#include "models/ports/engine_ports.h"
#include "models/slot/slot.h"
#include "proto/device/slot_registers.h"
#include "sim/tickets.h"
#include "systems/strom/hardware/config.h"

namespace nicsim::strom {

/// A QP for as long as it is not reset.
struct Peer {
  proto::QpNumber qp{};
  std::uint32_t generation = 0;
};

/// What the network side of a slot is wired to.
struct Wiring {
  const Config& config;
  slot::Slot& slot;
  ports::Inquirer<ports::QpQuery>& qps;
  /// The cycles that a signal takes between the clocks of the slot and the transport.
  sim::Cycles sync_cycles;
};

/// Packs what a kernel sends, and the output of the host's calls, into RDMA WRITEs. Their bytes stay in a ring buffer
/// until they are acknowledged, since a retry could not ask the kernel for them again.
class Sender {
 public:
  Sender(const sim::Scope& scope, const Wiring& wiring);

  sim::Initiator<ports::QpWork> work;

  /// Serves as `HostCalls::send_output`. The call ends when the peer has acknowledged all of it.
  void send_output(slot::Job& job, const slot::Send& remote);
  /// Sends the entry after all that the kernel has sent so far. `on_end` is called once it needs no room any more.
  void send_return(Peer peer, const slot::Send& remote, const proto::slot_registers::ReturnEntry& entry,
                   std::function<void()> on_end);
  [[nodiscard]] bool awaits_output() const { return !outputs_.empty(); }

  [[nodiscard]] Peer peer_of(proto::QpNumber qp) const {
    return {qp, wiring_.qps.ask(qp).value_or(ports::QpQuery::Status{}).generation};
  }
  void forget(proto::QpNumber qp);
  void reset();

 private:
  /// One RDMA WRITE. One with no data only marks a place in their order.
  struct Write {
    Peer peer;
    slot::Send remote{};
    sim::BufferRef data{};
    std::uint32_t buffer_B = 0;
    /// Is told whether a WRITE of that QP has failed since the last such call.
    std::function<void(bool)> on_end{};
    sim::Time ready_at{};
    bool has_ended = false;
    bool has_failed = false;
  };

  /// A stream on its way into WRITEs.
  struct Transfer {
    Peer peer;
    /// The part of the target that has not been filled.
    slot::Send remote;
    Write filling{};
    slot::Outcome outcome{};
  };

  /// What follows a call, once the streams before its return are in the buffer.
  struct Sequel {
    std::uint64_t sends_before = 0;
    bool has_output = false;
    /// Is called with the outcome of those streams.
    std::function<void(const slot::Outcome&)> run;
  };

  [[nodiscard]] bool can_send_to(Peer peer) const;
  void add(Write write);
  void close(Transfer& transfer);
  bool take_beat(Transfer& transfer, slot::Fifo<slot::Beat>& data, sim::Time& next_at);
  void take_streams();
  void run_sequels();
  void post_writes();
  void free_writes();
  void on_completion(const proto::Completion& completion);
  void run();

  sim::Scope scope_;
  Wiring wiring_;
  sim::Clock clock_;

  std::optional<Transfer> send_;
  std::uint64_t sends_taken_ = 0;
  slot::Status sends_status_ = slot::Status::ok;
  sim::Ring<Transfer> outputs_;
  sim::Ring<slot::Outcome> outputs_taken_;
  sim::Time next_send_at_{};
  sim::Time next_output_at_{};
  sim::Ring<Sequel> sequels_;

  sim::TicketQueue<Write> writes_;
  std::uint32_t next_to_post_ = 0;
  std::uint32_t used_B_ = 0;
  bool lacks_room_ = false;
  std::set<proto::QpNumber> failed_qps_;

  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::StallTimer stall_;
  sim::Gauge gauge_;
  sim::Counter bytes_ = scope_.counter("sent_bytes", "B", "Bytes of RDMA WRITEs, returns included");
  sim::Counter failed_ = scope_.counter("failed_writes", "requests", "RDMA WRITEs that ended in an error");
};

}  // namespace nicsim::strom
