#pragma once

#include <deque>

#include "systems/ernic/software/card.h"

namespace nicsim::ernic {

/// An ERNIC has no receive requests, only a ring of equal buffers. The driver frees one buffer for each request
/// that is posted, and copies the message from there.
class ReceiveBuffers final : public verbs::ReceiveRing {
 public:
  ReceiveBuffers(Card& card, const verbs::ReceiveShape& shape) : card_(card), wanted_depth_(shape.depth + 1) {}

  [[nodiscard]] proto::nic_registers::ReceiveQueueNumber number() const override { return {}; }
  void post(const proto::ReceiveRequest& request) override;
  void set_limit(std::uint32_t /*limit*/) override {
    throw sim::RunError("an ERNIC's receive queue has no limit event");
  }

  /// `on_reshape` writes the depth and the size of a buffer to the QP's registers.
  void attach(unsigned qp, proto::ProtectionDomain domain, std::function<void()> on_reshape);
  [[nodiscard]] std::uint32_t depth() const { return depth_; }
  [[nodiscard]] std::uint32_t buffer_B() const { return buffer_B_; }

  [[nodiscard]] bool has_completion() const { return !posted_.empty() && (has_message() || card_.fatal.contains(qp_)); }
  /// The completions that `take` can give now.
  [[nodiscard]] std::size_t backlog() const;
  proto::Completion take();
  /// Forgets what is posted. The core must be done with the ring.
  void restart() {
    posted_.clear();
    granted_ = 0;
    restart_ring();
  }

 private:
  [[nodiscard]] bool has_message() const { return granted_ > 0 && card_.read_word(qp_, true) % depth_ != next_slot_; }
  void reshape(std::uint32_t needed_B);
  void restart_ring();
  void grant();
  void copy_out(const proto::ReceiveRequest& request, std::uint32_t length_B) const;

  Card& card_;
  std::uint32_t wanted_depth_;
  unsigned qp_ = 0;
  proto::ProtectionDomain domain_{};
  std::function<void()> on_reshape_;
  std::uint32_t depth_ = 0;
  std::uint32_t buffer_B_ = 0;
  software::DmaMemory buffers_, records_;
  std::deque<proto::ReceiveRequest> posted_;
  /// How many of the posted requests have a buffer in the ring.
  std::uint32_t granted_ = 0;
  std::uint32_t next_slot_ = 0;
};

}  // namespace nicsim::ernic
