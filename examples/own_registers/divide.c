/* Firmware for the divider of own_registers.cpp. It takes the block's interrupt as a trap. */

#include <nicsim_firmware.h>

enum {
  DIVIDER_ENABLE = SYSTEM_USER_BLOCKS,
  DIVIDER_DIVIDEND = DIVIDER_ENABLE + 4,
  DIVIDER_DIVISOR = DIVIDER_ENABLE + 8,
  DIVIDER_QUOTIENT = DIVIDER_ENABLE + 12
};

static const uint32_t kLine = 1u << SYSTEM_INTERRUPT_FIRST_USER;
static volatile uint32_t quotient;

void nic_trap(uint32_t cause) {
  if (cause != (NIC_MCAUSE_INTERRUPT | SYSTEM_INTERRUPT_FIRST_USER)) {
    nic_write(SYSTEM_UNHANDLED, 0);
  }
  NIC_CSR_CLEAR(mip, kLine);
  quotient = nic_read(DIVIDER_QUOTIENT);
}

int main(void) {
  NIC_CSR_WRITE(mie, kLine);
  nic_write(DIVIDER_ENABLE, 1);
  nic_write(DIVIDER_DIVIDEND, 4242);
  const uint64_t start = nic_time();
  nic_write(DIVIDER_DIVISOR, 101);
  nic_wait_for_interrupt();
  NIC_CSR_SET(mstatus, NIC_MSTATUS_INTERRUPTS_ON);
  printf("4242 / 101 = %lu, after %llu cycles\n", quotient, nic_time() - start);
  return quotient == 42 ? 0 : 1;
}
