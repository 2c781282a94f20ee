/* The shipped firmware's main loop. It takes no traps: it sleeps until an interrupt is pending, and looks at mip. */

#include "nicsim_firmware.h"

#define LINE(name) (1u << SYSTEM_INTERRUPT_##name)
#define LATCHED_LINES 0xFFFF0000u

enum { TICK_US = 1000, WATCHDOG_US = 10000 };

static uint32_t straps;
static uint64_t tick_cycles;

static void become_ready(void) {
  nic_write(ENGINE_ENABLE, ENGINE_ENABLE_ON);
  nic_on_start();
  nic_write(CONTROL_STATE, CONTROL_STATE_IS_READY);
}

static void report_errors(void) {
  const uint32_t errors = nic_read(SYSTEM_ERRORS);
  nic_write(SYSTEM_ERRORS, errors);
  if (errors & (SYSTEM_ERRORS_ECC_CORRECTED | SYSTEM_ERRORS_ECC_UNCORRECTABLE)) {
    printf("an ECC error at 0x%lx was %s\n", nic_read(SYSTEM_ECC_ADDRESS),
           errors & SYSTEM_ERRORS_ECC_UNCORRECTABLE ? "not corrected" : "corrected");
  }
  if (errors & SYSTEM_ERRORS_PCIE_COMPLETION) {
    printf("the read of bus address 0x%llx failed\n", nic_read64(SYSTEM_PCIE_ADDRESS));
  }
  nic_counts[NIC_ERRORS] += errors != 0;
}

/* The lines that have work, though no interrupt has told of it. */
static uint32_t find_lost_interrupts(uint32_t taken) {
  const bool has_miss = (straps & SYSTEM_STRAPS_SERVES_MISSES) && nic_read(TLB_MISS);
  const uint32_t with_work = (has_miss ? LINE(TLB_MISS) : 0) | (nic_read(ENGINE_PACKET) ? LINE(PACKET) : 0) |
                             (nic_read(CONTROL_MAILBOX_BUSY) ? LINE(MAILBOX) : 0) |
                             (nic_read(ENGINE_EVENT) ? LINE(EVENT) : 0) | (nic_read(SYSTEM_ERRORS) ? LINE(ERROR) : 0) |
                             (nic_read(CONTROL_STATE) == CONTROL_STATE_IS_BOOTING ? LINE(RESET) : 0);
  nic_write(SYSTEM_WATCHDOG_KICK, 0);
  const uint32_t lost = with_work & ~(taken | NIC_CSR_READ(mip));
  if (lost != 0) {
    printf("interrupt %d was lost\n", __builtin_ctz(lost));
    ++nic_counts[NIC_LOST_INTERRUPTS];
  }
  return lost;
}

static void serve_data_path(uint32_t pending) {
  if (pending & LINE(TLB_MISS)) {
    (straps & SYSTEM_STRAPS_WALK_INSTRUCTIONS ? nic_translate_on_asip : nic_translate)();
  }
  if (pending & LINE(PACKET)) {
    nic_receive_packet();
  }
}

static void serve_the_rest(uint32_t pending) {
  if (pending & LINE(TIMER)) {
    nic_write64(SYSTEM_TIMER_COMPARE, nic_time() + tick_cycles);
    const uint32_t lost = find_lost_interrupts(pending);
    serve_data_path(lost);
    pending |= lost;
  }
  if (pending & LINE(ERROR)) {
    report_errors();
  }
  if (pending & LINE(RESET)) {
    become_ready();
  }
  if (pending & LINE(EVENT)) {
    nic_forward_event();
  }
  if (pending & LINE(MAILBOX)) {
    nic_run_command();
  }
  for (uint32_t line = 0, rest = pending >> SYSTEM_INTERRUPT_FIRST_USER; rest != 0; ++line, rest >>= 1) {
    if (rest & 1) {
      nic_on_user_interrupt(line);
    }
  }
}

int nic_serve(void) {
  straps = nic_read(SYSTEM_STRAPS);
  if (nic_read(CONTROL_RESET_COUNT) > 0) {
    printf("starting after a %s reset\n",
           nic_read(CONTROL_RESET_CAUSE) == CONTROL_CAUSE_IS_WATCHDOG ? "watchdog" : "power-on");
  }
  const uint32_t failure = nic_bring_up_cmac();
  if (failure != 0) {
    printf("the link is down, with STAT_RX_STATUS_REG 0x%lx\n", nic_read(CMAC_STAT_RX_STATUS_REG));
    nic_write(CONTROL_FAILURE, failure);
    nic_write(CONTROL_STATE, CONTROL_STATE_IS_FAILED);
    /* A driver is there to tell of it. */
    return straps & SYSTEM_STRAPS_ALONE ? (int)failure : 0;
  }
  nic_write(SYSTEM_DMA_ENABLE, SYSTEM_DMA_ENABLE_ON);
  become_ready();
  if (straps & SYSTEM_STRAPS_ALONE) {
    puts("the link is up, and the NIC is ready");
    return 0;
  }
  tick_cycles = nic_cycles_of_us(TICK_US);
  nic_write64(SYSTEM_TIMER_COMPARE, nic_time() + tick_cycles);
  nic_write(SYSTEM_WATCHDOG_CYCLES, (uint32_t)nic_cycles_of_us(WATCHDOG_US));
  nic_write(SYSTEM_WATCHDOG_ENABLE, SYSTEM_WATCHDOG_ENABLE_ON);
  NIC_CSR_WRITE(mie, LATCHED_LINES | LINE(TIMER));
  for (;;) {
    nic_wait_for_interrupt();
    const uint32_t pending = NIC_CSR_CLEAR(mip, LATCHED_LINES);
    serve_data_path(pending);
    if (pending & ~(LINE(TLB_MISS) | LINE(PACKET))) {
      serve_the_rest(pending);
    }
  }
}
