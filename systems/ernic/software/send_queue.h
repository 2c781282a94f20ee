#pragma once

#include <deque>

#include "systems/ernic/software/receive_buffers.h"

namespace nicsim::ernic {

/// A QP of an ERNIC: its registers, its WQEs and its CQEs.
class SendQueue final : public verbs::SendRing {
 public:
  SendQueue(Card& card, unsigned qp, const verbs::QpShape& shape);

  [[nodiscard]] proto::QpNumber number() const override { return proto::QpNumber{qp_}; }
  void write(const proto::SendRequest& request, std::uint32_t index, proto::ConstBytes inline_data) override;
  void ring_doorbell(std::size_t requests) override;
  bool modify(proto::QpState from, const proto::QpAttributes& attributes) override;
  proto::QpState query_state() override {
    return (card_.registers.read(reg::of_qp(reg::kQpStatus, qp_)) & reg::kFatal) != 0 ? proto::QpState::error : state_;
  }

  [[nodiscard]] std::uint32_t newly_completed() const {
    // The word of a QP that was reset in mid-flight may come late.
    const std::uint32_t count = (card_.read_word(qp_, false) - completed_) & 0xFFFFU;
    return count <= in_flight_.size() ? count : 0;
  }
  /// Whether `harvest` may find a completion to report. It takes no time.
  [[nodiscard]] bool has_news() const;
  /// Every WQE completes. This keeps the completions that are signalled or failed.
  void harvest(std::deque<proto::Completion>& into);

 private:
  software::DmaMemory allocate_queue(std::uint64_t size_B);
  void set(const sim::RegisterSpec& spec, std::uint64_t value) const {
    card_.registers.write(reg::of_qp(spec, qp_), value);
  }
  void write_config() const;
  void write_path(const proto::QpAttributes& attributes) const;
  sim::BusAddress place_data(const proto::SendRequest& request, proto::ConstBytes inline_data, reg::Wqe& wqe);
  [[nodiscard]] bool has_failed(std::uint32_t count) const;

  Card& card_;
  unsigned qp_;
  ReceiveBuffers& receives_;
  proto::ProtectionDomain domain_;
  bool is_on_card_ = card_.config.has_queues_on_card;
  std::uint32_t depth_;
  software::DmaMemory wqes_ = allocate_queue(depth_ * sizeof(reg::Wqe));
  software::DmaMemory cqes_ = allocate_queue(depth_ * sizeof(reg::Cqe));
  /// Inline data that does not fit a WQE is staged in host memory, in one slot for each WQE.
  std::uint32_t staging_stride_B_;
  software::DmaMemory staging_ = card_.driver.allocate_dma(std::uint64_t{depth_} * staging_stride_B_);
  proto::QpState state_ = proto::QpState::reset;
  std::uint32_t mtu_B_ = proto::kSmallestPathMtu_B;
  std::uint32_t max_reads_ = reg::kOutstanding;
  std::uint32_t posted_ = 0, rung_ = 0, completed_ = 0;
  /// What each WQE in flight will complete as.
  std::deque<proto::Completion> in_flight_;
  bool has_reported_failure_ = false;
};

}  // namespace nicsim::ernic
