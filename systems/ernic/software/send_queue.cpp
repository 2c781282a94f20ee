#include "systems/ernic/software/send_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "sim/fail_if.h"

namespace nicsim::ernic {
namespace {

using proto::Operation;
using proto::QpState;

reg::Opcode opcode_of(const proto::SendRequest& request, std::uint64_t length_B) {
  const bool is_send = !proto::is_write(request.operation) && !proto::fetches(request.operation);
  const char* lack = proto::is_atomic(request.operation)                 ? "atomics"
                     : request.fenced                                    ? "fences"
                     : request.segments.size() > 1 && !request.is_inline ? "lists of segments"
                     : length_B > reg::kLongestTransfer_B                ? "transfers above 8 MiB"
                     : is_send && length_B == 0                          ? "SEND of 0 B"
                                                                         : nullptr;
  if (lack != nullptr) {
    throw sim::RunError(fmt::format("request {} cannot be posted: an ERNIC has no {}", request.id, lack));
  }
  const auto* found = std::ranges::find(reg::kOperations, request.operation, &reg::OpcodeAndOperation::second);
  return found != reg::kOperations.end() ? found->first : static_cast<reg::Opcode>(request.operation);
}

}  // namespace

SendQueue::SendQueue(Card& card, unsigned qp, const verbs::QpShape& shape)
    : card_(card),
      qp_(qp),
      receives_(static_cast<ReceiveBuffers&>(shape.receives)),
      domain_(shape.domain),
      depth_(std::max(std::bit_ceil(shape.send_depth), reg::kOutstanding)),
      staging_stride_B_(sim::round_up(shape.max_inline_B, sim::kCacheLine_B)) {
  card.write_address(reg::kSendBase, qp, wqes_.bus);
  card.write_address(reg::kCompletionBase, qp, cqes_.bus);
  card.write_address(reg::kCompletionWord, qp, card.word(qp, false).bus);
  set(reg::kDomain, card.number_of(domain_));
  receives_.attach(qp, domain_, [this] { write_config(); });
}

/// The location of a queue on the card is an offset into the card's memory.
software::DmaMemory SendQueue::allocate_queue(std::uint64_t size_B) {
  if (!is_on_card_) {
    return card_.driver.allocate_dma(size_B);
  }
  const sim::PhysicalAddress offset = card_.driver.memory.allocate_on_card(size_B, card_.driver.nic);
  return {offset, {reg::kCardMemory.base + offset.value}};
}

void SendQueue::write_config() const {
  const auto mtu_code = static_cast<std::uint32_t>(std::countr_zero(mtu_B_ / proto::kSmallestPathMtu_B));
  set(reg::kQpConfig, (receives_.buffer_B() / reg::kReceiveUnit_B) << 16U | mtu_code << 8U |
                          (card_.driver.machine.port.uses_ipv6 ? reg::kUsesIpv6 : 0) |
                          (state_ == QpState::error ? reg::kRecovery : 0) | reg::kWritesCqes | reg::kAxiDoorbells |
                          reg::kCompletionInterrupt | reg::kReceiveInterrupt |
                          (state_ >= QpState::rtr ? reg::kEnable : 0));
  set(reg::kDepths, receives_.depth() << 16U | depth_);
}

void SendQueue::write_path(const proto::QpAttributes& attributes) const {
  const proto::Route& route = card_.paths.at(static_cast<std::size_t>(attributes.path));
  card_.write_address({reg::kRemoteMacLow, reg::kRemoteMacHigh}, qp_, {proto::number_of(route.destination_mac)});
  for (unsigned word = 0; word < (route.destination_ip.is_v6 ? 4 : 1); ++word) {
    set(reg::kRemoteIp.at(word), word_of(route.destination_ip, word));
  }
  set(reg::kQpAdvanced,
      std::uint32_t{attributes.partition_key} << 16U | std::uint32_t{route.hop_limit} << 8U | route.traffic_class);
  set(reg::kDestinationQp, proto::number(attributes.destination_qp));
  constexpr std::uint32_t kWriteOnly = 0x0A;
  set(reg::kLastRequest, kWriteOnly << 24U | (attributes.receive_psn - 1).value());
}

bool SendQueue::modify(QpState from, const proto::QpAttributes& attributes) {
  const QpState to = attributes.state;
  if (to == QpState::sqd || !std::has_single_bit(attributes.mtu_B) || attributes.mtu_B < proto::kSmallestPathMtu_B ||
      attributes.mtu_B > proto::kLargestPathMtu_B ||
      std::max(attributes.max_reads, attributes.max_remote_reads) > reg::kOutstanding ||
      std::max(attributes.timeout, attributes.min_rnr_timer) > 31 ||
      std::max(attributes.retry_count, attributes.rnr_retry) > 7 ||
      (to == QpState::rtr && static_cast<std::size_t>(attributes.path) >= card_.paths.size())) {
    return false;
  }
  if (to == QpState::rtr) {
    write_path(attributes);
  } else if (to == QpState::rts && from == QpState::rtr) {
    set(reg::kSendPsn, attributes.send_psn.value());
  }
  set(reg::kTimeouts, std::uint32_t{attributes.min_rnr_timer} << 16U | std::uint32_t{attributes.rnr_retry} << 11U |
                          std::uint32_t{attributes.retry_count} << 8U | attributes.timeout);
  state_ = to;
  mtu_B_ = attributes.mtu_B;
  max_reads_ = std::max<std::uint32_t>(attributes.max_reads, 1);
  write_config();
  static_cast<void>(card_.registers.read(reg::of_qp(reg::kQpStatus, qp_)));  // until the writes have taken effect
  if (to == QpState::error) {
    card_.fatal.try_emplace(qp_, proto::Status::flushed);
  } else if (to == QpState::reset) {
    card_.read_fatal_ring();
    card_.fatal.erase(qp_);
    card_.clear_word(qp_, false);
    set(reg::kSendDoorbell, posted_ = rung_ = completed_ = 0);
    in_flight_.clear();
    has_reported_failure_ = false;
    receives_.restart();
  }
  return true;
}

/// Returns the WQE's local address.
sim::BusAddress SendQueue::place_data(const proto::SendRequest& request, proto::ConstBytes inline_data, reg::Wqe& wqe) {
  const bool fits_wqe =
      !proto::is_write(request.operation) && request.operation != Operation::read && wqe.length_B <= wqe.data.size();
  if (request.is_inline && fits_wqe) {
    std::ranges::copy(inline_data, wqe.data.begin());
    return {};
  }
  if (request.is_inline || wqe.length_B == 0) {
    const std::uint64_t offset_B = std::uint64_t{posted_ % depth_} * staging_stride_B_;
    card_.driver.machine.host_memory.write(staging_.location + offset_B, inline_data);
    return staging_.bus + offset_B;
  }
  const Card::Place place =
      card_.locate(request.segments.front(), domain_,
                   request.operation == Operation::read ? proto::Access::kLocalWrite : proto::Access::kLocalRead);
  sim::fail_if(fits_wqe && place.buffer.kind != software::MemoryKind::host,
               "an ERNIC takes a SEND of up to 16 B from its WQE, so the data must be in host memory");
  if (fits_wqe) {
    place.buffer.read(place.offset_B, std::span(wqe.data).first(wqe.length_B));
  }
  return place.bus;
}

void SendQueue::write(const proto::SendRequest& request, std::uint32_t index, proto::ConstBytes inline_data) {
  const std::uint64_t length_B = proto::total_length(request.segments);
  const reg::Opcode opcode = opcode_of(request, length_B);
  reg::Wqe wqe{
      .id = posted_ & 0xFFFFU,
      .length_B = static_cast<std::uint32_t>(length_B),
      .opcode = static_cast<std::uint32_t>(opcode),
      .remote_address = request.remote_address.value,
      .remote_key = opcode == reg::Opcode::send_with_invalidate ? request.immediate : proto::number(request.remote_key),
      .immediate = request.immediate};
  wqe.local_address = place_data(request, inline_data, wqe).value;
  const software::Machine& machine = card_.driver.machine;
  const sim::PhysicalAddress place = wqes_.location + (posted_++ % depth_ * sizeof wqe);
  in_flight_.push_back({.id = request.id,
                        .qp = number(),
                        .operation = request.operation,
                        .length_B = wqe.length_B,
                        .index = index,
                        .signalled = request.signalled});
  if (is_on_card_) {
    machine.cpu.write_combined(card_.driver.bar + reg::kCardWindow.base + place.value, proto::bytes_of(wqe));
  } else {
    machine.host_memory.write(place, proto::bytes_of(wqe));
    machine.touch({place.value, sizeof wqe});
  }
}

// The core has no register for the READs in flight, so those that the peer could not take wait for a later doorbell.
void SendQueue::ring_doorbell(std::size_t /*requests*/) {
  const std::uint32_t before = std::exchange(rung_, posted_);
  std::uint32_t reads = 0;
  for (std::uint32_t i = 0; max_reads_ < reg::kOutstanding && i < in_flight_.size(); ++i) {
    if (in_flight_[i].operation == Operation::read && ++reads > max_reads_ &&
        completed_ + i - before <= posted_ - before) {
      rung_ = completed_ + i;
      break;
    }
  }
  if (rung_ != before) {
    card_.registers.write(reg::of_qp(reg::kSendDoorbell, qp_), rung_ & 0xFFFFU, true);
  }
}

bool SendQueue::has_news() const {
  const std::uint32_t count = newly_completed();
  return count > 0 && (rung_ != posted_ || card_.fatal.contains(qp_) ||
                       std::any_of(in_flight_.begin(), in_flight_.begin() + count,
                                   [](const proto::Completion& one) { return one.signalled; }));
}

/// Reads the CQE of the WQE that was posted as number `count`.
bool SendQueue::has_failed(std::uint32_t count) const {
  const software::Machine& machine = card_.driver.machine;
  const sim::PhysicalAddress place = cqes_.location + (count % depth_ * sizeof(reg::Cqe));
  const sim::Time asked = machine.cpu.now();
  const auto cqe = is_on_card_ ? proto::load<reg::Cqe>(proto::bytes_of(machine.cpu.read_register(
                                     card_.driver.bar + reg::kCardWindow.base + place.value, sizeof(reg::Cqe))))
                               : software::read_value<reg::Cqe>(machine.host_memory, place);
  machine.cpu.count_as_work(machine.cpu.now() - asked, sim::Activity::completion);
  sim::fail_if(cqe.id != (count & 0xFFFFU), "QP {} completed WQE {}, and {} was due", qp_, cqe.id, count & 0xFFFFU);
  return cqe.is_fatal != 0;
}

// A CQE has no status. The first failed one gets that of the fatal ring, and the rest are flushed.
void SendQueue::harvest(std::deque<proto::Completion>& into) {
  std::uint32_t count = newly_completed();
  // If the newest has not failed, none before it has, which saves reads of card memory.
  const bool has_failures = count > 0 && has_failed(completed_ + count - 1);
  for (; count > 0; --count, ++completed_, in_flight_.pop_front()) {
    proto::Completion& completion = in_flight_.front();
    if (has_failures && has_failed(completed_)) {
      card_.read_fatal_ring();
      completion.status = std::exchange(has_reported_failure_, true) ? proto::Status::flushed : card_.fatal.at(qp_);
    }
    if (completion.is_reported()) {
      into.push_back(completion);
    }
  }
  if (rung_ != posted_) {
    ring_doorbell(0);
  }
}

}  // namespace nicsim::ernic
