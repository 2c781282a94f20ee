#pragma once

#include <map>

#include "models/ports/engine_ports.h"
#include "systems/strom/formats/rpc.h"
#include "systems/strom/hardware/sender.h"

namespace nicsim::strom {

/// Turns the RPCs for one slot into its jobs, and sends their returns.
///
/// A packet waits in the receive buffer only for a kernel that is at work on RPC writes. To wait there for anything
/// that needs a later packet would be a deadlock, so such a request gets an RNR NAK.
class Callee {
 public:
  Callee(const sim::Scope& scope, const Wiring& wiring, sim::Target<ports::Rpcs>& rpcs);

  Sender sender;

  // There is one of these for each kind of request on the socket for RPCs.
  proto::RpcVerdict take(sim::Time at, const ports::Rpcs::Request& request);
  void abandon_call(proto::QpNumber qp);
  void forget(proto::QpNumber qp);

  /// The slot has just been reset.
  void reset();

 private:
  struct Packet {
    /// The number of its call, counted from a reset.
    std::uint64_t call = 0;
    sim::Time ready_at{};
    /// What is left of its payload, and the frame that holds it. The end of a message that was given up has none.
    proto::ConstBytes payload{};
    sim::BufferRef frame{};
    std::uint32_t ticket = 0;
    bool is_last = true;
    bool is_void = false;
  };

  [[nodiscard]] bool has_room_for(const proto::Packet& packet) const;
  [[nodiscard]] bool is_taken_by_others() const;
  proto::RpcVerdict admit(proto::QpNumber qp, const proto::strom::Parameters& parameters, sim::Time ready_at);
  void submit_jobs();
  bool feed(Packet& packet);
  void run();

  sim::Scope scope_;
  Wiring wiring_;
  sim::Target<ports::Rpcs>& rpcs_;
  sim::Clock clock_;
  /// The parameters that wait for their RPC write. They count as part of the QP's context.
  std::map<proto::QpNumber, proto::strom::Parameters> parameters_;
  /// The QP whose RPC write has begun and not ended.
  std::optional<proto::QpNumber> writer_;
  sim::Ring<sim::Timed<slot::Job>> jobs_;
  sim::Ring<Packet> packets_;
  /// The calls that have reached each step since a reset.
  struct Counts {
    std::uint64_t admitted = 0, submitted = 0, returned = 0, ended = 0;
  } counts_;
  sim::Time next_beat_at_{};

  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::StallTimer stall_;
  sim::Counter calls_ = scope_.counter("calls", "calls", "RPCs that were taken");
  sim::Counter refusals_ = scope_.counter("busy_naks", "packets", "RPCs that got an RNR NAK");
};

}  // namespace nicsim::strom
