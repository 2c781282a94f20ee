#pragma once

#include "software/verbs/provider.h"

namespace nicsim::verbs {

/// A ring that the reference design fills and software empties: the memory behind a CQ, or the NIC's events.
class EntryRing final : public CompletionRing {
 public:
  /// It has room for at least `entries`.
  EntryRing(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index);

  [[nodiscard]] proto::nic_registers::CqNumber number() const override { return number_; }
  [[nodiscard]] sim::AddressRange next_entry() const override;
  bool has_entry() override;
  proto::Completion take() override { return proto::decode_completion(take_entry()); }
  void arm(bool solicited_only) override {
    ring(solicited_only ? proto::nic_registers::kCqArmSolicited : proto::nic_registers::kCqArm);
  }

  proto::QueueEntry take_entry();

 private:
  /// Also tells the NIC how far software has come.
  void ring(const sim::RegisterSpec& doorbell);

  software::Driver& driver_;
  std::uint32_t depth_;
  software::DmaMemory memory_;
  std::uint32_t consumed_;
  std::uint32_t reported_;
  proto::nic_registers::CqNumber number_{};
};

}  // namespace nicsim::verbs
