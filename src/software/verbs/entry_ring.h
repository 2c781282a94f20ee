#pragma once

#include "software/verbs/provider.h"

namespace nicsim::verbs {

/// A ring that the reference design fills and software empties: the memory behind a CQ, or the NIC's events.
class EntryRing : public CompletionRing {
 public:
  using Allocate = std::function<software::DmaMemory(std::uint64_t size_B)>;

  /// It has room for at least `entries`.
  EntryRing(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index);

  [[nodiscard]] proto::nic_registers::CqNumber number() const override { return number_; }
  [[nodiscard]] sim::AddressRange next_entry() const override {
    return {memory_.location.value + offset_of(consumed_), proto::kQueueEntry_B};
  }
  bool has_entry() override;
  proto::Completion take() override { return proto::decode_completion(take_entry()); }
  void arm(bool solicited_only) override {
    ring(solicited_only ? proto::nic_registers::kCqArmSolicited : proto::nic_registers::kCqArm);
  }

  proto::QueueEntry take_entry();

 protected:
  /// Makes a ring that is not in host memory, in the room that `allocate` gives.
  EntryRing(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index, const Allocate& allocate);

  /// Reads the oldest entry, which must be there. Each entry is read once.
  virtual proto::QueueEntry read_entry() {
    return software::read_value<proto::QueueEntry>(driver_.machine.host_memory, {next_entry().base});
  }

  [[nodiscard]] std::uint64_t offset_of(std::uint32_t index) const {
    return std::uint64_t{index % depth_} * proto::kQueueEntry_B;
  }

  software::Driver& driver_;
  std::uint32_t depth_;
  software::DmaMemory memory_;
  std::uint32_t consumed_;

 private:
  /// Writes a doorbell, which also tells the NIC how far software has come.
  void ring(const sim::RegisterSpec& doorbell) {
    reported_ = consumed_;
    driver_.engine.write(doorbell, proto::nic_registers::doorbell(static_cast<std::uint32_t>(number_), consumed_));
  }

  std::uint32_t reported_ = consumed_;
  proto::nic_registers::CqNumber number_{};
};

}  // namespace nicsim::verbs
