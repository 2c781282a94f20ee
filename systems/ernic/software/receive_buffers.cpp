#include "systems/ernic/software/receive_buffers.h"

#include <algorithm>
#include <bit>

#include "sim/fail_if.h"

namespace nicsim::ernic {

void ReceiveBuffers::attach(unsigned qp, proto::ProtectionDomain domain, std::function<void()> on_reshape) {
  qp_ = qp;
  domain_ = domain;
  on_reshape_ = std::move(on_reshape);
  card_.write_address(reg::kReceiveWord, qp, card_.word(qp, true).bus);
}

void ReceiveBuffers::post(const proto::ReceiveRequest& request) {
  for (const proto::Segment& segment : request.segments) {
    sim::fail_if(segment.length_B > 0 && card_.locate(segment, domain_, proto::Access::kLocalWrite).buffer.kind !=
                                             software::MemoryKind::host,
                 "an ERNIC's driver copies what it receives, so a receive buffer must be in host memory");
  }
  posted_.push_back(request);
  grant();
}

// The core keeps one buffer empty, so with this index it has none.
void ReceiveBuffers::restart_ring() {
  next_slot_ = 0;
  card_.clear_word(qp_, true);
  card_.registers.write(reg::of_qp(reg::kReceiveHead, qp_), 0);
  card_.registers.write(reg::of_qp(reg::kReceiveDoorbell, qp_), 1);
}

void ReceiveBuffers::reshape(std::uint32_t needed_B) {
  constexpr std::uint32_t kRoom_B = 64 * sim::kMiB;
  constexpr std::uint32_t kLeastDepth = 16, kMostDepth = 32768;
  // With no depth the core takes nothing while the ring moves.
  depth_ = 0;
  on_reshape_();
  buffer_B_ = std::max(std::bit_ceil(needed_B), sim::kPage_B);
  const std::uint32_t depth = std::clamp(std::min(wanted_depth_, kRoom_B / buffer_B_), kLeastDepth, kMostDepth);
  buffers_ = card_.driver.allocate_dma(std::uint64_t{depth} * buffer_B_);
  records_ = card_.driver.allocate_dma(depth * sizeof(reg::ReceiveRecord));
  card_.write_address(reg::kReceiveBase, qp_, buffers_.bus);
  card_.write_address(reg::kReceiveRecords, qp_, records_.bus);
  restart_ring();
  depth_ = depth;
  on_reshape_();
}

// A request that needs larger buffers waits until the ring is empty.
void ReceiveBuffers::grant() {
  const std::uint32_t before = granted_;
  for (; granted_ < posted_.size() && (granted_ == 0 || granted_ + 1 < depth_); ++granted_) {
    const auto needed_B = static_cast<std::uint32_t>(
        std::clamp<std::uint64_t>(proto::total_length(posted_[granted_].segments), 1, reg::kLongestTransfer_B));
    if (needed_B > buffer_B_ && granted_ > 0) {
      break;
    }
    if (needed_B > buffer_B_) {
      reshape(needed_B);
    }
  }
  if (granted_ != before) {
    card_.registers.write(reg::of_qp(reg::kReceiveDoorbell, qp_), ((next_slot_ + granted_) % depth_) + 1);
  }
}

void ReceiveBuffers::copy_out(const proto::ReceiveRequest& request, std::uint32_t length_B) const {
  const software::Machine& machine = card_.driver.machine;
  machine.cpu.copy(length_B);
  sim::PhysicalAddress from = buffers_.location + (std::uint64_t{next_slot_} * buffer_B_);
  std::array<std::uint8_t, sim::kPage_B> page{};
  for (const proto::Segment& segment : request.segments) {
    const std::uint32_t part_B = std::min(segment.length_B, length_B);
    sim::for_each_piece(0, part_B, page.size(), [&](std::uint32_t done_B, std::uint32_t piece_B) {
      const Card::Place place = card_.locate(segment, domain_, proto::Access::kLocalWrite);
      machine.host_memory.read(from + done_B, std::span(page).first(piece_B));
      place.buffer.deliver(place.offset_B + done_B, std::span(page).first(piece_B));
    });
    from = from + part_B;
    length_B -= part_B;
  }
}

std::size_t ReceiveBuffers::backlog() const {
  if (card_.fatal.contains(qp_)) {
    return posted_.size();
  }
  return has_message() ? (card_.read_word(qp_, true) + depth_ - next_slot_) % depth_ : 0;
}

proto::Completion ReceiveBuffers::take() {
  const bool is_filled = has_message();
  const proto::ReceiveRequest request = posted_.front();
  proto::Completion completion{request.id, proto::QpNumber{qp_},
                               is_filled ? proto::Status::success : proto::Status::flushed, proto::Operation::receive};
  if (is_filled) {
    const auto record = software::read_value<reg::ReceiveRecord>(
        card_.driver.machine.host_memory, records_.location + (next_slot_ * sizeof(reg::ReceiveRecord)));
    const auto opcode = static_cast<reg::Opcode>(record.opcode);
    completion.length_B = record.length_B;
    completion.immediate = opcode == reg::Opcode::write_with_immediate || opcode == reg::Opcode::send_with_immediate
                               ? std::optional(record.immediate)
                               : std::nullopt;
    completion.invalidated_key =
        opcode == reg::Opcode::send_with_invalidate ? std::optional(proto::Key{record.immediate}) : std::nullopt;
    if (opcode == reg::Opcode::write_with_immediate) {
      completion.operation = proto::Operation::receive_write_with_immediate;
    } else if (record.length_B > proto::total_length(request.segments)) {
      completion.status = proto::Status::local_length_error;
    } else {
      copy_out(request, record.length_B);
    }
    next_slot_ = (next_slot_ + 1) % depth_;
  }
  posted_.pop_front();
  granted_ -= granted_ > 0 ? 1 : 0;
  grant();
  return completion;
}

}  // namespace nicsim::ernic
