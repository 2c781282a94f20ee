#include "nicsim_firmware.h"

void nic_exit(int status) {
  nic_write(SYSTEM_EXIT, (uint32_t)status);
  __builtin_unreachable();
}

uint64_t nic_time(void) {
  for (;;) {
    const uint32_t high = NIC_CSR_READ(timeh);
    const uint32_t low = NIC_CSR_READ(time);
    if (NIC_CSR_READ(timeh) == high) {
      return (uint64_t)high << 32 | low;
    }
  }
}

uint64_t nic_cycles_of_us(uint32_t duration_us) {
  const uint32_t clock_khz = nic_read(SYSTEM_CLOCK);
  return (uint64_t)(duration_us / 1000) * clock_khz + duration_us % 1000 * clock_khz / 1000;
}

void nic_sleep_us(uint32_t duration_us) {
  const uint64_t end = nic_time() + nic_cycles_of_us(duration_us);
  const uint32_t status = NIC_CSR_CLEAR(mstatus, NIC_MSTATUS_INTERRUPTS_ON);
  const uint32_t enabled = NIC_CSR_WRITE(mie, 1u << SYSTEM_INTERRUPT_TIMER);
  const uint64_t alarm = nic_read64(SYSTEM_TIMER_COMPARE);
  nic_write64(SYSTEM_TIMER_COMPARE, end);
  nic_wait_for_interrupt();
  nic_write64(SYSTEM_TIMER_COMPARE, alarm);
  NIC_CSR_WRITE(mie, enabled);
  NIC_CSR_WRITE(mstatus, status);
}

bool nic_dma(uint64_t bus_address, void* local, uint32_t length, uint32_t direction) {
  struct nic_dma_descriptor descriptor = {(uint32_t)bus_address, (uint32_t)(bus_address >> 32), local, length,
                                          direction | SYSTEM_DMA_VALID};
  nic_write(SYSTEM_DMA_DOORBELL, (uintptr_t)&descriptor);
  while (descriptor.flags & SYSTEM_DMA_VALID) {
  }
  __asm__ volatile("" ::: "memory");
  return !(descriptor.flags & SYSTEM_DMA_FAILED);
}
