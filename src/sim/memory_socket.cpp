#include "sim/memory_socket.h"

#include <algorithm>

namespace nicsim::sim {

MemoryInitiator::MemoryInitiator(const char* name, Calendar& calendar, PayloadHandler on_response)
    : tlm_initiator_socket(name), calendar_(calendar), on_response_(std::move(on_response)) {
  bind(backward_);
}

void MemoryInitiator::end_of_elaboration() {
  if (auto* peer = dynamic_cast<MemoryTarget::Forward*>(operator->())) {
    kit_peer_ = &peer->socket;
  } else {
    calendar_.turn_shortcuts_off();
  }
}

[[gnu::noinline]] void MemoryInitiator::send_by_phases(Payload& payload, Time at) {
  if (kit_peer_ != nullptr) {
    begin_request(payload, at);
  } else {
    ++calendar_.foreign_requests;
    held_.insert_sorted({at, &payload}, [](const auto& a, const auto& b) { return a.at < b.at; });
    resume_.wake();
  }
}

// The request exclusion rule: another kind of target gets each request at its time, after it has accepted the last.
void MemoryInitiator::send_held() {
  while (open_request_ == nullptr && !held_.empty() && resume_.reached(std::max(held_.front().at, accepted_at_))) {
    open_request_ = held_.front().value;
    begin_request(*held_.pop().value, calendar_.now());
  }
}

void MemoryInitiator::begin_request(Payload& payload, Time at) {
  tlm::tlm_phase phase = tlm::BEGIN_REQ;
  sc_core::sc_time delay = delay_until(at);
  const tlm::tlm_sync_enum status = (*this)->nb_transport_fw(payload, phase, delay);
  if (status == tlm::TLM_ACCEPTED) {
    return;
  }
  const Time answered_at = time_after(delay);
  end_request(payload, answered_at);
  if (status == tlm::TLM_UPDATED) {
    if (phase == tlm::END_REQ) {
      return;
    }
    phase = tlm::END_RESP;
    (*this)->nb_transport_fw(payload, phase, delay);
  }
  deliver(payload, answered_at);
}

void MemoryInitiator::deliver(Payload& payload, Time at) {
  calendar_.foreign_requests -= kit_peer_ != nullptr ? 0 : 1;
  on_response_(payload, at);
}

void MemoryInitiator::end_request(const Payload& payload, Time at) {
  if (open_request_ == &payload) {
    open_request_ = nullptr;
    accepted_at_ = at;
    resume_.wake_at(at);
  }
}

tlm::tlm_sync_enum MemoryInitiator::Backward::nb_transport_bw(Payload& payload, tlm::tlm_phase& phase,
                                                              sc_core::sc_time& delay) {
  const Time at = time_after(delay);
  socket.end_request(payload, at);
  if (phase != tlm::BEGIN_RESP) {
    return tlm::TLM_ACCEPTED;
  }
  socket.deliver(payload, at);
  return tlm::TLM_COMPLETED;
}

MemoryTarget::MemoryTarget(const char* name, Calendar& calendar, PayloadHandler on_request, DebugHandler on_debug)
    : tlm_target_socket(name), calendar_(calendar), on_request_(std::move(on_request)), on_debug_(std::move(on_debug)) {
  bind(forward_);
}

void MemoryTarget::end_of_elaboration() {
  if (auto* peer = dynamic_cast<MemoryInitiator::Backward*>(operator->())) {
    kit_peer_ = &peer->socket;
  } else {
    calendar_.turn_shortcuts_off();
  }
}

[[gnu::noinline]] void MemoryTarget::respond_later(Payload& payload, Time at) {
  if (kit_peer_ != nullptr && calendar_.shortcuts()) {
    kit_peer_->on_response_(payload, at);
  } else if (kit_peer_ != nullptr) {
    begin_response(payload, at);
  } else if (const auto call = std::ranges::find(blocked_, &payload, &BlockedCall::payload); call != blocked_.end()) {
    calendar_.notify(*call->answered, at);
    blocked_.erase(call);
  } else {
    held_.insert_sorted({at, &payload}, [](const auto& a, const auto& b) { return a.at < b.at; });
    resume_.wake();
  }
}

// The response exclusion rule: another kind of initiator gets each response at its time, after it has ended the last.
void MemoryTarget::send_held() {
  while (!response_open_ && !held_.empty() && resume_.reached(std::max(held_.front().at, response_ended_at_))) {
    begin_response(*held_.pop().value, calendar_.now());
  }
}

void MemoryTarget::begin_response(Payload& payload, Time at) {
  tlm::tlm_phase phase = tlm::BEGIN_RESP;
  sc_core::sc_time delay = delay_until(at);
  response_open_ = (*this)->nb_transport_bw(payload, phase, delay) == tlm::TLM_ACCEPTED;
  response_ended_at_ = time_after(delay);
}

tlm::tlm_sync_enum MemoryTarget::Forward::nb_transport_fw(Payload& payload, tlm::tlm_phase& phase,
                                                          sc_core::sc_time& delay) {
  const Time at = time_after(delay);
  if (phase == tlm::END_RESP) {
    socket.response_open_ = false;
    socket.response_ended_at_ = at;
    socket.resume_.wake_at(at);
    return tlm::TLM_COMPLETED;
  }
  if (socket.kit_peer_ == nullptr) {
    socket.on_request_(payload, at);
  } else if (const Time answered_at = socket.handle(payload, at); answered_at != kNever) {
    delay = delay_until(answered_at);
    return tlm::TLM_COMPLETED;
  }
  phase = tlm::END_REQ;
  return tlm::TLM_UPDATED;
}

void MemoryTarget::Forward::b_transport(Payload& payload, sc_core::sc_time& delay) {
  sc_core::sc_event answered;
  socket.blocked_.push_back({&payload, &answered});
  socket.on_request_(payload, time_after(delay));
  sc_core::wait(answered);
  delay = sc_core::SC_ZERO_TIME;
}

}  // namespace nicsim::sim
