/* What the shipped firmware does unless yours defines the same name. */

#include "nicsim_firmware.h"

uint32_t nic_counts[NIC_COUNTS];

__attribute__((weak)) void nic_on_start(void) {}

__attribute__((weak)) bool nic_on_packet(const struct nic_packet* packet) {
  (void)packet;
  return true;
}

__attribute__((weak)) uint32_t nic_on_command(uint32_t command) {
  (void)command;
  return CONTROL_REFUSED;
}

__attribute__((weak)) void nic_on_user_interrupt(uint32_t line) { (void)line; }

/* A watchdog reset loads the program again, which is the one cure for a word that cannot be read. */
__attribute__((weak)) void nic_trap(uint32_t cause) {
  (void)cause;
  if ((nic_read(SYSTEM_ERRORS) & SYSTEM_ERRORS_ECC_UNCORRECTABLE) && nic_read(SYSTEM_WATCHDOG_ENABLE)) {
    printf("the word at 0x%lx is uncorrectable; resetting\n", nic_read(SYSTEM_ECC_ADDRESS));
    nic_write(SYSTEM_WATCHDOG_CYCLES, 1);
    nic_write(SYSTEM_WATCHDOG_KICK, 0);
    for (;;) {
    }
  }
  nic_write(SYSTEM_UNHANDLED, 0);
}
