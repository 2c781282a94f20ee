#pragma once

#include <vector>

#include "software/verbs/entry_ring.h"

namespace nicsim::verbs {

/// A send queue of the reference design: a ring of blocks in host memory, and a doorbell register.
class BlockRing : public SendRing {
 public:
  BlockRing(software::Driver& driver, const QpShape& shape);

  [[nodiscard]] proto::QpNumber number() const final { return number_; }
  void write(const proto::SendRequest& request, std::uint32_t index, proto::ConstBytes inline_data) final;
  void ring_doorbell(std::size_t requests) override;
  bool modify(proto::QpState from, const proto::QpAttributes& attributes) override {
    return driver_.try_command(proto::nic_registers::ModifyQp{number_, from, attributes}).has_value();
  }
  proto::QpState query_state() final;

 protected:
  /// The request that a doorbell for this many should carry, or nothing if it should only announce them.
  [[nodiscard]] proto::ConstBytes to_push(std::size_t requests) const {
    return requests == 1 ? to_push_ : proto::ConstBytes();
  }
  /// The value that announces all blocks that have been written.
  [[nodiscard]] std::uint64_t doorbell() const {
    return proto::nic_registers::doorbell(proto::number(number_), posted_);
  }

  software::Driver& driver_;

 private:
  std::uint32_t blocks_;
  software::DmaMemory ring_;
  proto::QpNumber number_;
  std::uint32_t posted_;
  /// The last request, if it is short enough to be pushed.
  std::vector<std::uint8_t> to_push_;
};

/// The provider of the reference design. A host link with queues of its own overrides how they are created.
class RingProvider : public Provider {
 public:
  explicit RingProvider(software::Driver& driver);

  [[nodiscard]] std::uint8_t max_reads() const override { return max_reads_; }

  std::unique_ptr<CompletionRing> create_cq(std::uint32_t entries, std::uint32_t first_index) override {
    return std::make_unique<EntryRing>(driver_, entries, first_index);
  }
  std::unique_ptr<ReceiveRing> create_receive_ring(const ReceiveShape& shape) override;
  std::unique_ptr<SendRing> create_qp(const QpShape& shape) override {
    return std::make_unique<BlockRing>(driver_, shape);
  }
  proto::AddressHandle add_path(const proto::Route& route) override {
    return proto::AddressHandle{driver_.command(proto::nic_registers::AddPath{route})};
  }

  proto::Key add_region(const software::Buffer& buffer, const proto::Region& region) override;
  void remove_region(proto::Key key) override { driver_.command(proto::nic_registers::RemoveRegion{key}); }
  void unmap(const software::Buffer& buffer, unsigned access) override { driver_.pages->remove_region(buffer, access); }

  void take_events(std::deque<proto::Event>& into) override;
  void moderate_interrupts(std::uint32_t count, std::chrono::nanoseconds time) override;

 protected:
  software::Driver& driver_;

 private:
  EntryRing events_;
  std::uint8_t max_reads_;
  std::uint32_t regions_ = 0;
};

}  // namespace nicsim::verbs
