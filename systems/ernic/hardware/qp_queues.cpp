#include <fmt/format.h>

#include "proto/device/descriptors.h"
#include "systems/ernic/hardware/qp_block.h"

namespace nicsim::ernic {
namespace {

namespace reg = proto::ernic;
using proto::Operation;

/// A key that lies beyond the table of regions.
constexpr proto::Key kNoKey{0xFFFF'FFFF};

}  // namespace

// An index may run freely over 16 bits, or wrap at the depth, to 1 or to 0.
void QpBlock::on_send_doorbell(std::uint32_t index) {
  const std::uint32_t before = send_.index;
  const std::uint32_t depth = send_depth();
  if (!is_enabled()) {
    if (index != 0) {
      warn_once("SQPI was written before the QP was enabled in QPCONF and XRNICCONF, so no WQE is fetched");
    }
    send_.index = index == 0 ? 0 : before;
    return;
  }
  const bool has_wrapped = index < before && (before < depth || (before == depth && index > 0));
  const std::uint32_t count = (index - before + (has_wrapped ? depth : 0)) & 0xFFFFU;

  if (send_.incomplete + count > depth) {
    warn_once(fmt::format("SQPI went from {} to {}, which overflows a send queue of {}, and the QP turned fatal",
                          before, index, depth));
    qp_.connection.fail("SQPI overflowed the send queue");
    turn_fatal(proto::Status::local_qp_operation_error);
    return;
  }
  send_.index = index;
  send_.wraps_at_depth = send_.wraps_at_depth || has_wrapped;
  send_.wraps_to_zero = send_.wraps_to_zero || (has_wrapped && index == 0);
  if (count == 0) {
    return;
  }
  if (!send_.ring) {
    send_.posted = send_.completed = before % depth;
    send_.ring =
        shared_.fetcher.add({get(reg::kSendBase), depth, sizeof(reg::Wqe), shared_.prefetch, number_}, send_.posted);
    shared_.ring_owners.push_back(number_);
  }
  send_.untaken += count;
  send_.incomplete += count;
  shared_.fetcher.ring_doorbell(*send_.ring, send_.posted += count);
}

proto::SendWork QpBlock::work_of(const reg::Wqe& wqe) {
  const auto opcode = static_cast<reg::Opcode>(wqe.opcode);
  const auto* known = std::ranges::find(reg::kOperations, opcode, &reg::OpcodeAndOperation::first);
  const auto operation = known != reg::kOperations.end() ? std::optional(known->second) : std::nullopt;
  const bool is_send = operation && !proto::is_write(*operation) && *operation != Operation::read;
  proto::SendWork work{{.id = (wqe.id & 0xFFFFU) | (wqe.opcode & 0xFFU) << 16U,
                        .operation = operation.value_or(Operation::write),
                        .remote_address = {wqe.remote_address},
                        .remote_key = proto::Key{wqe.remote_key},
                        .immediate = opcode == reg::Opcode::send_with_invalidate ? wqe.remote_key : wqe.immediate},
                       send_.decoded_count++,
                       wqe.length_B,
                       nullptr};
  if (!operation || wqe.length_B > reg::kLongestTransfer_B || (is_send && wqe.length_B == 0)) {
    // The transport fails a request of this length in its turn.
    work.length_B = std::uint64_t{proto::kLongestMessage_B} + 1;
    shared_.reporter.interrupt(reg::Interrupt::illegal_wqe);
  } else if (is_send && wqe.length_B <= wqe.data.size()) {
    work.inline_data = shared_.scope.buffers().take(wqe.length_B);
    std::ranges::copy(std::span(wqe.data).first(wqe.length_B), work.inline_data->bytes().begin());
  } else {
    work.request.segments = {{{wqe.local_address}, wqe.length_B, kNoKey}};
  }
  return work;
}

void QpBlock::show_stall() {
  const bool is_held_back = !send_.decoded.empty() && send_.outstanding == reg::kOutstanding;
  shared_.held_back += (is_held_back ? 1U : 0U) - (std::exchange(is_held_back_, is_held_back) ? 1U : 0U);
  shared_.outstanding_stall.set(shared_.scope.now(), shared_.held_back > 0);
}

void QpBlock::decode(proto::ConstBytes wqes, sim::SpanId span) {
  for (; !wqes.empty(); wqes = wqes.subspan(sizeof(reg::Wqe))) {
    shared_.scope.spans().share(span, send_.decoded.push(work_of(proto::load<reg::Wqe>(wqes))).index);
  }
  show_stall();
  shared_.transport.transmitter.wake(qp_);
}

const proto::SendWork* QpBlock::peek_send() {
  if (send_.outstanding == reg::kOutstanding || !send_.ring) {
    return nullptr;
  }
  if (send_.decoded.empty()) {
    shared_.fetcher.demand(*send_.ring, 1);
    return nullptr;
  }
  return &send_.decoded.front();
}

proto::SendWork QpBlock::take_send() {
  const Operation operation = send_.decoded.front().request.operation;
  shared_.reporter.count(reg::kRequestsOut, proto::is_write(operation) || operation == Operation::read ? 16 : 0);
  shared_.fetcher.consume(*send_.ring, 1);
  --send_.untaken;
  ++send_.outstanding;
  ++send_.taken_count;
  proto::SendWork work = send_.decoded.pop();
  show_stall();
  return work;
}

// One buffer stays empty, or a full ring would look like an empty one.
std::uint32_t QpBlock::free_buffers() const {
  const std::uint32_t depth = receive_depth();
  const bool is_usable = depth > 0 && qp_.state() == proto::QpState::rts;
  return is_usable ? ((get(reg::kReceiveDoorbell) % depth) + depth - 1 - (next_buffer_ % depth)) % depth : 0;
}

std::optional<proto::ReceiveRequest> QpBlock::take_receive() {
  if (free_buffers() == 0) {
    return std::nullopt;
  }
  next_buffer_ %= receive_depth();
  std::optional<proto::ReceiveRequest> request(std::in_place);
  request->id = next_buffer_;
  request->segments.push_back({{next_buffer().value}, buffer_B(), kNoKey});
  next_buffer_ = (next_buffer_ + 1) % receive_depth();
  return request;
}

/// With no address, nothing is written. `then` is left out if the QP has been disabled meanwhile.
void QpBlock::write_then(sim::BusAddress address, proto::ConstBytes bytes, sim::Subject subject,
                         const std::function<void()>& then) {
  if (address.value == 0) {
    then();
    return;
  }
  shared_.reporter.write(address, bytes, subject, [this, then, generation = qp_.generation] {
    if (qp_.generation == generation) {
      then();
    }
  });
}

void QpBlock::publish(const reg::AddressRegisters& word, std::uint32_t index, reg::Interrupt cause,
                      sim::Subject subject) {
  if (get(word).value != 0) {
    shared_.reporter.write(get(word), proto::bytes_of(index), subject);
  }
  if ((get(reg::kQpConfig) & (cause == reg::Interrupt::receive ? reg::kReceiveInterrupt : reg::kCompletionInterrupt)) !=
      0) {
    shared_.reporter.interrupt(cause, number_);
  }
}

void QpBlock::complete(const proto::Completion& completion, sim::Subject subject) {
  const bool has_failed = completion.status != proto::Status::success;
  if (has_failed) {
    turn_fatal(completion.status);
  }
  if (proto::is_receive(completion.operation)) {
    if (!has_failed) {
      complete_receive(completion, subject);
    }
    return;
  }
  --send_.outstanding;
  show_stall();
  const reg::Cqe cqe{static_cast<std::uint16_t>(completion.id), static_cast<std::uint8_t>(completion.id >> 16U),
                     has_failed};
  const sim::BusAddress slot =
      get(reg::kCompletionBase) + (send_.completed++ % std::max(1U, send_depth()) * sizeof cqe);
  write_then((get(reg::kQpConfig) & reg::kWritesCqes) != 0 ? slot : sim::BusAddress{}, proto::bytes_of(cqe), subject,
             [this, subject] {
               publish(reg::kCompletionWord, index_before(--send_.incomplete), reg::Interrupt::completion, subject);
             });
}

void QpBlock::complete_receive(const proto::Completion& completion, sim::Subject subject) {
  const reg::Opcode opcode = completion.operation == Operation::receive_write_with_immediate
                                 ? reg::Opcode::write_with_immediate
                             : completion.invalidated_key ? reg::Opcode::send_with_invalidate
                             : completion.immediate       ? reg::Opcode::send_with_immediate
                                                          : reg::Opcode::send;
  const reg::ReceiveRecord record{
      completion.length_B, completion.immediate.value_or(number(completion.invalidated_key.value_or(proto::Key{}))),
      static_cast<std::uint32_t>(opcode), 0};
  const sim::BusAddress records = get(reg::kReceiveRecords);
  write_then(records + (records.value != 0 ? completion.id * sizeof record : 0), proto::bytes_of(record), subject,
             [this, subject, head = static_cast<std::uint32_t>(completion.id) + 1] {
               publish(reg::kReceiveWord, receive_head_ = head, reg::Interrupt::receive, subject);
             });
}

}  // namespace nicsim::ernic
