#pragma once

#include <functional>
#include <tlm>
#include <vector>

#include "sim/calendar.h"
#include "sim/inbox.h"
#include "sim/payload.h"
#include "sim/ring.h"

// Memory-mapped sockets, with TLM-2.0's generic payload and base protocol. They handle the phases themselves, and give
// their owners requests and responses with absolute times. With shortcuts, two of them call each other without the
// phases. Binding one to any other kind of socket turns shortcuts off, as that block promises nothing about timing.

namespace nicsim::sim {

inline constexpr unsigned kBusWidth_bits = 64;

using PayloadHandler = std::function<void(Payload&, Time)>;

class MemoryTarget;

class MemoryInitiator : public tlm::tlm_initiator_socket<kBusWidth_bits> {
 public:
  MemoryInitiator(const char* name, Calendar& calendar, PayloadHandler on_response);

  /// The response may be handled before this returns.
  void send(Payload& payload, Time at);
  unsigned debug(Payload& payload) { return (*this)->transport_dbg(payload); }

 private:
  friend class MemoryTarget;

  struct Backward final : tlm::tlm_bw_transport_if<> {
    explicit Backward(MemoryInitiator& owner) : socket(owner) {}
    tlm::tlm_sync_enum nb_transport_bw(Payload& payload, tlm::tlm_phase& phase, sc_core::sc_time& delay) override;
    void invalidate_direct_mem_ptr(sc_dt::uint64 /*start*/, sc_dt::uint64 /*end*/) override {}
    MemoryInitiator& socket;
  };

  void end_of_elaboration() override;
  void send_by_phases(Payload& payload, Time at);
  void begin_request(Payload& payload, Time at);
  void deliver(Payload& payload, Time at);
  void end_request(const Payload& payload, Time at);
  void send_held();

  Calendar& calendar_;
  PayloadHandler on_response_;
  Backward backward_{*this};
  const Payload* open_request_ = nullptr;  // has had no END_REQ yet
  Time accepted_at_{};
  MemoryTarget* kit_peer_ = nullptr;
  Ring<Timed<Payload*>> held_;
  Process resume_{calendar_, [this] { send_held(); }};
};

/// Accepts every request at once. What an initiator has in flight is limited by its own credits.
class MemoryTarget : public tlm::tlm_target_socket<kBusWidth_bits> {
 public:
  using DebugHandler = std::function<unsigned(Payload&)>;

  /// Without `on_debug`, a debug access transfers nothing.
  MemoryTarget(const char* name, Calendar& calendar, PayloadHandler on_request, DebugHandler on_debug = {});

  /// Answers a request, from its handler or later. Set the response status first.
  void respond(Payload& payload, Time at) {
    if (&payload == being_handled_) {
      answered_at_ = at;
    } else {
      respond_later(payload, at);
    }
  }

 private:
  friend class MemoryInitiator;

  struct Forward final : tlm::tlm_fw_transport_if<> {
    explicit Forward(MemoryTarget& owner) : socket(owner) {}
    tlm::tlm_sync_enum nb_transport_fw(Payload& payload, tlm::tlm_phase& phase, sc_core::sc_time& delay) override;
    void b_transport(Payload& payload, sc_core::sc_time& delay) override;
    bool get_direct_mem_ptr(Payload& /*payload*/, tlm::tlm_dmi& /*dmi*/) override { return false; }
    unsigned transport_dbg(Payload& payload) override { return socket.on_debug_ ? socket.on_debug_(payload) : 0; }
    MemoryTarget& socket;
  };

  struct BlockedCall {
    const Payload* payload;
    sc_core::sc_event* answered;
  };

  void end_of_elaboration() override;
  /// Returns the time of the response, or kNever if the owner will answer later.
  Time handle(Payload& payload, Time at) {
    being_handled_ = &payload;
    answered_at_ = kNever;
    on_request_(payload, at);
    being_handled_ = nullptr;
    return answered_at_;
  }
  void respond_later(Payload& payload, Time at);
  void begin_response(Payload& payload, Time at);
  void send_held();

  Calendar& calendar_;
  PayloadHandler on_request_;
  DebugHandler on_debug_;
  Forward forward_{*this};
  const Payload* being_handled_ = nullptr;
  Time answered_at_ = kNever;
  std::vector<BlockedCall> blocked_;
  bool response_open_ = false;  // has had no END_RESP yet
  Time response_ended_at_{};
  MemoryInitiator* kit_peer_ = nullptr;
  Ring<Timed<Payload*>> held_;
  Process resume_{calendar_, [this] { send_held(); }};
};

inline void MemoryInitiator::send(Payload& payload, Time at) {
  if (kit_peer_ == nullptr || !calendar_.shortcuts()) {
    send_by_phases(payload, at);
  } else if (const Time answered_at = kit_peer_->handle(payload, at); answered_at != kNever) {
    on_response_(payload, answered_at);
  }
}

}  // namespace nicsim::sim
