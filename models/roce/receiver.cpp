#include "models/roce/receiver.h"

#include <utility>

#include "models/roce/transport.h"
#include "proto/wire/ecn.h"
#include "proto/wire/icrc.h"

namespace nicsim::roce {
using sim::Time;
using Rejection = PacketWatcher::Rejection;
using Verdict = PacketWatcher::Verdict;

Receiver::Receiver(Transport& transport, const Config& config)
    : mac("mac_rx", [this](Time at, ports::Frame& frame) { arrive(at, std::move(frame), false); }),
      scope_(transport.nic_scope),
      transport_(transport),
      config_(config) {
  responder_.resource().overhead = completer_.resource().overhead = &transport.context_cache.swaps();
  refetch_wait_.companion = &responder_.resource();
}

void Receiver::arrive(Time at, ports::Frame frame, bool is_loopback) {
  const Time crossed = clock_.edge_after(at, config_.sync_cycles);
  scope_.spans().add(sim::Activity::transport, frame.subject, at, crossed);
  arriving_.post(crossed, {std::move(frame), is_loopback});
}

/// CNPs have a priority of their own, and so pass the buffer.
bool Receiver::take_cnp(const sim::BufferRef& frame) {
  proto::Packet packet;
  if (proto::parse_packet(frame->bytes(), packet) != proto::ParseResult::ok) {
    return false;
  }
  if (QueuePair* qp = parse({frame, 0, scope_.now(), scope_.now(), {}}, packet)) {
    transport_.congestion.on_cnp(*qp);
  }
  return true;
}

void Receiver::admit(Time at, ports::Frame frame) {
  if (proto::may_be_cnp(frame.buffer->bytes()) && take_cnp(frame.buffer)) [[unlikely]] {
    return;
  }
  constexpr std::uint32_t kBufferCell_B = 64;
  const std::uint32_t length_B = frame.buffer->size();
  const std::uint32_t buffer_B = sim::round_up(length_B, kBufferCell_B);
  if (fill_B_ + buffer_B > config_.rx_buffer_B) {
    ++overflows_;
    overflow_time_.time += frame.duration;
    return;
  }
  fill_B_ += buffer_B;
  peak_fill_.raise_to(fill_B_);
  fill_gauge_.set(at, fill_B_);
  if (fill_B_ >= xoff_B_ && !std::exchange(is_congested_, true)) {
    congested_.set(at, 1);
    transport_.set_congested(true);
  }
  // The parser and the ICRC keep pace with the arriving frame if the datapath is fast enough.
  const sim::Interval beats = datapath_.cut_through({at - frame.duration, at}, length_B);
  scope_.spans().add(sim::Activity::datapath, frame.subject, std::max(at, beats.begin), beats.end);
  buffered_.push(
      {std::move(frame.buffer), buffer_B, at, clock_.edge_after(beats.end, config_.rx_cycles), frame.subject});
}

void Receiver::release_bytes(std::uint32_t length_B) {
  fill_B_ -= length_B;
  fill_gauge_.set(scope_.now(), fill_B_);
  if (is_congested_ && fill_B_ <= xon_B_) {
    is_congested_ = false;
    congested_.set(scope_.now(), 0);
    transport_.set_congested(false);
  }
  resume();
}

void Receiver::resume() {
  if (std::exchange(is_blocked_, false)) {
    process_.wake();
  }
}

QueuePair* Receiver::reject(const Buffered& buffered, Rejection why, sim::Counter& counter) const {
  ++counter;
  if (watcher != nullptr) {
    watcher->on_rejected(buffered.frame->bytes(), why);
  }
  return nullptr;
}

/// Returns the packet's QP, or counts why the frame is dropped without a NAK (rxe_recv.c, hdr_check and check_addr).
QueuePair* Receiver::parse(const Buffered& buffered, proto::Packet& packet) {
  if (const proto::ParseResult result = proto::parse_packet(buffered.frame->bytes(), packet);
      result != proto::ParseResult::ok) {
    const bool is_taken =
        result == proto::ParseResult::not_roce && take_other(buffered.frame->bytes(), buffered.arrived);
    return is_taken ? nullptr : reject(buffered, Rejection::malformed, malformed_);
  }
  if (packet.opcode().is_rpc() && transport_.contexts.rpcs == nullptr) [[unlikely]] {
    return reject(buffered, Rejection::malformed, malformed_);
  }
  if (!proto::has_valid_icrc(packet)) {
    return reject(buffered, Rejection::wrong_icrc, bad_icrc_);
  }
  const proto::QpNumber destination = packet.transport.destination_qp;
  QueuePair* qp =
      destination == proto::kManagementQp ? transport_.contexts.management : transport_.contexts.find(destination);
  if (qp == nullptr) {
    return reject(buffered, Rejection::unknown_qp, unknown_qp_);
  }
  const proto::QpContext& context = qp->connection.qp;
  const proto::Route* path = transport_.contexts.find(context.attributes.path);
  if (context.service != proto::Service::ud && qp->state() >= proto::QpState::rtr && path != nullptr &&
      (path->destination_ip != packet.route.source_ip || path->source_ip != packet.route.destination_ip)) {
    return reject(buffered, Rejection::wrong_address, wrong_path_);
  }
  ++packets_;
  return qp;
}

void Receiver::parse_next() {
  Parsed& next = parsed_.emplace(std::move(buffered_.front()));
  buffered_.drop_front();
  next.qp = parse(next.buffered, next.packet);
  if (next.qp == nullptr) {
    const std::uint32_t buffer_B = next.buffered.buffer_B;
    parsed_.drop_back();
    release_bytes(buffer_B);
    return;
  }
  if (proto::is_marked(next.packet.route)) [[unlikely]] {
    transport_.congestion.on_marked(*next.qp, next.packet);
  }
  if (next.packet.opcode().is_response()) {
    transport_.congestion.on_response(*next.qp, next.packet.transport.psn);
  }
  next.verdict = watcher != nullptr ? watcher->on_parsed(next.packet) : Verdict::accept;
  next.contexts.subject = next.buffered.subject;
}

/// Asks for the contexts and the receive requests of the parsed packets, in their order.
void Receiver::look_ahead() {
  for (; asked_ < parsed_.size(); ++asked_) {
    Parsed& next = parsed_[asked_];
    const proto::QpNumber qp = next.qp->number();
    const proto::Key key = next.packet.transport.remote_key;
    const proto::OpcodeInfo& opcode = next.packet.opcode();
    const bool has_key = opcode.has(proto::OpcodeInfo::kReth) || opcode.has(proto::OpcodeInfo::kAtomicEth);
    if (asked_ > 0 &&
        !(transport_.context_cache.has_room(qp) && (!has_key || transport_.context_cache.has_room(key)))) {
      return;
    }
    transport_.context_cache.ask(qp, next.contexts);
    if (has_key) {
      transport_.context_cache.ask(key, next.contexts);
    }
    if (opcode.takes_receive()) {
      transport_.front_end.fetch_receive(qp);
    }
  }
}

/// False if the watcher has given no verdict yet.
bool Receiver::settle_verdict(Parsed& head) {
  head.verdict = head.verdict == Verdict::wait ? watcher->take_verdict() : head.verdict;
  if (head.verdict == Verdict::wait) {
    is_blocked_ = true;
    return false;
  }
  if (head.verdict == Verdict::drop) {
    ++filtered_;
    --asked_;
    release_bytes(parsed_.pop().buffered.buffer_B);
  }
  return true;
}

/// False if the first packet has to wait.
bool Receiver::check_next() {
  Parsed& head = parsed_.front();
  if (!transport_.context_cache.take(head.contexts)) {
    is_blocked_ = true;
    return false;
  }
  if (head.verdict != Verdict::accept) [[unlikely]] {
    return settle_verdict(head);
  }
  QueuePair& qp = *head.qp;
  const proto::OpcodeInfo& opcode = head.packet.opcode();
  const Time now = scope_.now();
  sim::Pipeline& stage = opcode.is_response() ? completer_ : responder_;
  const bool lacks_atomic =
      opcode.has(proto::OpcodeInfo::kAtomicEth) && transport_.retirement.atomics() >= config_.atomics;
  atomic_stall_.set(now, lacks_atomic);
  const bool lacks_room = transport_.retirement.full() || lacks_atomic;
  const bool lacks_receive = !lacks_room && opcode.takes_receive() && transport_.front_end.fetch_receive(qp.number());
  // The wait limits the rate only while packets queue up behind it.
  refetch_stall_.set(now, lacks_receive && parsed_.size() >= config_.contexts.lookahead &&
                              transport_.front_end.has_lost_receives(qp.number()));
  if (lacks_room || lacks_receive) {
    is_blocked_ = true;
    return false;
  }
  if (!process_.reached(stage.free_at())) {
    return false;
  }
  Buffered& buffered = head.buffered;
  transport_.retirement.begin(
      {&qp, buffered.frame, buffered.buffer_B, buffered.arrived, stage.enter(now), buffered.subject}, head.packet);
  stage.hold(now, std::exchange(head.contexts.cycles, {}));
  const proto::QpState state_before = qp.state();
  qp.connection.receive(head.packet, buffered.frame);
  if (watcher != nullptr && qp.state() != state_before) {
    watcher->on_rejected(buffered.frame->bytes(), Rejection::failed_its_qp);
  }
  transport_.retirement.end();

  // A frame that was held for selective repeat has its own room, and was checked when it came.
  buffered = {qp.connection.responder.take_held_frame(), 0, now, now, buffered.subject};
  if (buffered.frame) {
    proto::parse_packet(buffered.frame->bytes(), head.packet);
  } else {
    parsed_.drop_front();
    --asked_;
  }
  return true;
}

void Receiver::run() {
  while (arriving_.ready()) {
    admit(scope_.now(), arriving_.pop().frame);
  }
  do {
    while (parsed_.size() < config_.contexts.lookahead && !buffered_.empty() &&
           process_.reached(buffered_.front().parsed)) {
      parse_next();
    }
    look_ahead();
  } while (!parsed_.empty() && check_next());
  lookahead_gauge_.set(scope_.now(), parsed_.size());
}

}  // namespace nicsim::roce
