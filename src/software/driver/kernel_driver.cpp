#include "software/driver/kernel_driver.h"

#include <fmt/format.h>

namespace nicsim::software {

namespace slot_reg = proto::slot_registers;

KernelDriver::KernelDriver(Driver& driver, unsigned slot)
    : registers(driver.machine.cpu, driver.bar + slot_reg::range_of(slot).base),
      machine_(driver.machine),
      calls_(driver.allocate_dma(slot_reg::kRingEntries * sizeof(Call))),
      returns_(driver.allocate_dma(slot_reg::kRingEntries * sizeof(Return))) {
  registers.write(slot_reg::kCallRing, calls_.bus.value);
  registers.write(slot_reg::kReturnRing, returns_.bus.value);
}

void KernelDriver::post(const Call& call) {
  if (calls_open() == slot_reg::kRingEntries) {
    throw sim::RunError(fmt::format("a slot takes {} calls; wait for a return first", slot_reg::kRingEntries));
  }
  const sim::PhysicalAddress place = calls_.location + ((posted_ % slot_reg::kRingEntries) * sizeof call);
  machine_.cpu.work(machine_.costs.post, sim::Activity::posting);
  machine_.store(place, proto::bytes_of(call));
  registers.write(slot_reg::kDoorbell, ++posted_);
}

KernelDriver::Return KernelDriver::wait() {
  const sim::PhysicalAddress place = returns_.location + ((returned_++ % slot_reg::kRingEntries) * sizeof(Return));
  const auto entry = [&] { return read_value<Return>(machine_.host_memory, place); };
  const auto has_come = [&] { return entry().count == static_cast<std::uint16_t>(returned_); };
  machine_.cpu.poll_until({place.value, sizeof(Return)}, has_come, "a kernel to return");
  return entry();
}

}  // namespace nicsim::software
