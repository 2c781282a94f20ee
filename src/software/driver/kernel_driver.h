#pragma once

#include "proto/device/slot_registers.h"
#include "software/driver/driver.h"
#include "software/verbs/device.h"

namespace nicsim::software {

/// Calls the kernel in one slot. A slot has one of these, from boot or from a reset on.
class KernelDriver {
 public:
  using Call = proto::slot_registers::CallEntry;
  using Return = proto::slot_registers::ReturnEntry;

  KernelDriver(Driver& driver, unsigned slot);

  /// The slot's registers, through which a program reaches `slot_registers::control`.
  const RegisterWindow registers;

  /// Throws a RunError if 256 calls have not been waited for.
  void post(const Call& call);
  /// Polls for the return of the oldest call.
  Return wait();
  [[nodiscard]] std::uint32_t calls_open() const { return posted_ - returned_; }

  static proto::slot_registers::Memory memory_of(const proto::Segment& segment) {
    return {segment.address.value, segment.length_B, static_cast<std::uint32_t>(segment.key)};
  }

 private:
  const Machine& machine_;
  DmaMemory calls_;
  DmaMemory returns_;
  std::uint32_t posted_ = 0;
  std::uint32_t returned_ = 0;
};

}  // namespace nicsim::software
