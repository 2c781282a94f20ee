#include "systems/strom/hardware/callee.h"

#include "proto/device/descriptors.h"

namespace nicsim::strom {

using proto::RpcVerdict;

Callee::Callee(const sim::Scope& scope, const Wiring& wiring, sim::Target<ports::Rpcs>& rpcs)
    : sender(scope, wiring),
      scope_(scope),
      wiring_(wiring),
      rpcs_(rpcs),
      clock_(wiring.slot.clock()),
      stall_(scope.window("calls", sim::WindowDepth::protocol, wiring.config.params.raise("calls"))) {}

RpcVerdict Callee::take(sim::Time at, const ports::Rpcs::Request& request) {
  const proto::OpcodeInfo& opcode = request.packet->opcode();
  const proto::ConstBytes payload = request.packet->payload();
  const sim::Time ready_at = clock_.edge_after(at, wiring_.sync_cycles);
  if (opcode.kind == proto::PacketKind::rpc_parameters) {
    if (payload.size() != sizeof(proto::strom::Parameters)) {
      return RpcVerdict::malformed;
    }
    const auto parameters = proto::load<proto::strom::Parameters>(payload);
    if (!wiring_.slot.traits().has_streams) {
      return admit(request.qp, parameters, ready_at);
    }
    parameters_[request.qp] = parameters;
    return RpcVerdict::taken;
  }
  const auto found = parameters_.find(request.qp);
  if (opcode.is_first() && found == parameters_.end()) {
    return RpcVerdict::malformed;
  }
  // A kernel that sends may be waiting for an ACK, which would lie behind this packet.
  if (wiring_.slot.sends.written() > 0 && !has_room_for(*request.packet)) {
    ++refusals_;
    return RpcVerdict::busy;
  }
  if (opcode.is_first()) {
    // The job takes its place at once, to keep the host's out. It starts with its first beat.
    if (const RpcVerdict verdict = admit(request.qp, found->second, {}); verdict != RpcVerdict::taken) {
      return verdict;
    }
    parameters_.erase(found);
  }
  writer_ = opcode.is_last() ? std::nullopt : std::optional(request.qp);
  packets_.push({counts_.admitted - 1, ready_at, payload, request.frame, request.ticket, opcode.is_last()});
  process_.wake_at(ready_at);
  return RpcVerdict::taken;
}

/// Whether the slot can take the packet with no help from its kernel.
bool Callee::has_room_for(const proto::Packet& packet) const {
  const auto beats_of = [](proto::ConstBytes payload) {
    return std::max<std::size_t>(1, sim::divide_up<std::size_t>(payload.size(), slot::kBeat_B));
  };
  const slot::Fifo<slot::Beat>& input = wiring_.slot.input();
  std::size_t beats = input.size() + beats_of(packet.payload());
  for (const Packet& waiting : packets_) {
    beats += beats_of(waiting.payload);
  }
  return beats <= input.capacity &&
         (!packet.opcode().is_first() || counts_.admitted - counts_.returned < wiring_.slot.most_calls());
}

bool Callee::is_taken_by_others() const {
  const bool works_for_host = !wiring_.slot.is_idle() && counts_.submitted == counts_.returned;
  return wiring_.slot.traits().has_streams && (writer_ || works_for_host || sender.awaits_output());
}

RpcVerdict Callee::admit(proto::QpNumber qp, const proto::strom::Parameters& parameters, sim::Time ready_at) {
  const bool is_full = counts_.admitted - counts_.ended == wiring_.config.calls;
  const bool can_reply = wiring_.qps.ask(qp).value_or(ports::QpQuery::Status{}).state >= proto::QpState::rts;
  stall_.set(scope_.now(), is_full);
  if (is_full || !can_reply || is_taken_by_others()) {
    ++refusals_;
    return RpcVerdict::busy;
  }
  using proto::slot_registers::ReturnEntry;
  const slot::Send remote{qp, {parameters.return_address}, sizeof(ReturnEntry), proto::Key{parameters.return_key}};
  const proto::slot_registers::Memory& destination = parameters.destination;
  slot::Job job{{qp, parameters.arguments}};
  job.destination = slot::Transfer{qp, {destination.address}, destination.length_B, proto::Key{destination.key}};
  job.on_done = [this, peer = sender.peer_of(qp), remote, tag = parameters.tag](const slot::Outcome& outcome) {
    ++counts_.returned;
    sender.send_return(peer, remote, {outcome.value, outcome.output_B, static_cast<std::uint16_t>(outcome.status), tag},
                       [this] { ++counts_.ended; });
    // The next RPC goes in at once, before a call of the host's can come between.
    submit_jobs();
  };
  jobs_.push({ready_at, std::move(job)});
  ++counts_.admitted;
  ++calls_;
  submit_jobs();
  return RpcVerdict::taken;
}

void Callee::submit_jobs() {
  while (!jobs_.empty() && process_.reached(jobs_.front().at) && wiring_.slot.accepts(process_, jobs_.front().value)) {
    wiring_.slot.submit(jobs_.pop().value);
    ++counts_.submitted;
    process_.wake_at(clock_.edge_after(scope_.now(), {1}));
  }
}

void Callee::abandon_call(proto::QpNumber qp) {
  if (writer_ == qp) {
    writer_.reset();
    process_.wake_at(packets_.push({counts_.admitted - 1, clock_.edge_after(scope_.now(), {1})}).ready_at);
  }
}

void Callee::forget(proto::QpNumber qp) {
  abandon_call(qp);
  parameters_.erase(qp);
  sender.forget(qp);
}

void Callee::reset() {
  sender.reset();
  parameters_.clear();
  writer_.reset();
  jobs_.clear();
  counts_ = {};
  for (Packet& packet : packets_) {
    packet.is_void = true;
  }
  stall_.set(scope_.now(), false);
  process_.wake_at(clock_.edge_after(scope_.now(), {1}));
}

/// Gives the kernel at most one beat, and returns whether that was the packet's last.
bool Callee::feed(Packet& packet) {
  slot::Fifo<slot::Beat>& input = wiring_.slot.input();
  if (packet.call >= counts_.submitted || !process_.reached(std::max(packet.ready_at, next_beat_at_)) ||
      !input.has_room(process_)) {
    return false;
  }
  slot::Beat beat{.size_B = std::min(slot::kBeat_B, static_cast<std::uint32_t>(packet.payload.size())),
                  .has_failed = !packet.frame};
  std::ranges::copy(packet.payload.first(beat.size_B), beat.bytes.begin());
  packet.payload = packet.payload.subspan(beat.size_B);
  beat.is_last = packet.is_last && packet.payload.empty();
  input.write(scope_.now(), beat);
  next_beat_at_ = clock_.edge_after(scope_.now(), {1});
  process_.wake_at(next_beat_at_);
  return packet.payload.empty();
}

void Callee::run() {
  submit_jobs();
  while (!packets_.empty() && (packets_.front().is_void || feed(packets_.front()))) {
    if (const Packet packet = packets_.pop(); packet.frame) {
      rpcs_.reply(scope_.now(), ports::Rpcs::Consumed{packet.ticket});
    }
  }
}

}  // namespace nicsim::strom
