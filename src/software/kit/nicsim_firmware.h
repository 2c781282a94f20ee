/* What firmware for the NIC's processor can use. `main` gets a cleared .bss and a stack, and its result is the exit
 * status. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nicsim_registers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reports and the debugger then name the caller. */
#define NIC_INLINE __attribute__((always_inline, artificial)) static inline

/* ---- Registers. No access to memory is moved across one of these. */

NIC_INLINE uint32_t nic_read(uint32_t offset) {
  uint32_t value;
  __asm__ volatile("lw %0, %1" : "=r"(value) : "m"(*(volatile uint32_t*)(SYSTEM_BUS_BASE + offset)) : "memory");
  return value;
}

NIC_INLINE void nic_write(uint32_t offset, uint32_t value) {
  __asm__ volatile("sw %1, %0" : "=m"(*(volatile uint32_t*)(SYSTEM_BUS_BASE + offset)) : "r"(value) : "memory");
}

NIC_INLINE uint64_t nic_read64(uint32_t offset) {
  const uint32_t low = nic_read(offset);
  return (uint64_t)nic_read(offset + 4) << 32 | low;
}

NIC_INLINE void nic_write64(uint32_t offset, uint64_t value) {
  nic_write(offset, (uint32_t)value);
  nic_write(offset + 4, (uint32_t)(value >> 32));
}

/* As in NIC_FIELD(SYSTEM_STRAPS_NODE, nic_read(SYSTEM_STRAPS)). */
#define NIC_FIELD(field, value) (((value) & (field)) >> field##_SHIFT)

/* ---- CSRs, traps and time */

#define NIC_CSR(instruction, csr, operand)                                                          \
  __extension__({                                                                                   \
    uint32_t before_;                                                                               \
    __asm__ volatile(#instruction " %0, " #csr ", %z1" : "=r"(before_) : "rJ"(operand) : "memory"); \
    before_;                                                                                        \
  })
/* Each gives the value from before. */
#define NIC_CSR_READ(csr) NIC_CSR(csrrs, csr, 0)
#define NIC_CSR_WRITE(csr, value) NIC_CSR(csrrw, csr, value)
#define NIC_CSR_SET(csr, bits) NIC_CSR(csrrs, csr, bits)
#define NIC_CSR_CLEAR(csr, bits) NIC_CSR(csrrc, csr, bits)

#define NIC_MSTATUS_INTERRUPTS_ON 8u
#define NIC_MCAUSE_INTERRUPT 0x80000000u

/* Sleeps until an interrupt that mie enables is pending. */
NIC_INLINE void nic_wait_for_interrupt(void) { __asm__ volatile("wfi" ::: "memory"); }

/* Gets every trap. Define your own, or the trap is reported as one with no handler. */
void nic_trap(uint32_t cause);

/* In cycles since power-on. */
uint64_t nic_time(void);
uint64_t nic_cycles_of_us(uint32_t duration_us);
/* It uses the timer, and takes no interrupt meanwhile. */
void nic_sleep_us(uint32_t duration_us);

__attribute__((noreturn)) void nic_exit(int status);

/* ---- The console. printf is C's, but prints ? for a floating-point number, and has no %n. */

int putchar(int character);
int puts(const char* line);
__attribute__((format(printf, 1, 2))) int printf(const char* format, ...);

void* memcpy(void* to, const void* from, size_t length);
void* memmove(void* to, const void* from, size_t length);
void* memset(void* to, int value, size_t length);
int memcmp(const void* a, const void* b, size_t length);

/* ---- DMA */

struct nic_dma_descriptor {
  uint32_t bus_low, bus_high;
  void* local;
  uint32_t length;
  volatile uint32_t flags;
};

/* One transfer within a page, with SYSTEM_DMA_TO_HOST or 0 as its direction. False if it failed. */
bool nic_dma(uint64_t bus_address, void* local, uint32_t length, uint32_t direction);

/* ---- Page-walk instructions, with nic.tlb.miss_handler=asip. Level 0 is the lowest table. */

#define NIC_NO_MISS 0xFFFFFFFFu
#define NIC_WALK(funct3, level)                                                                      \
  __extension__({                                                                                    \
    uint32_t result_;                                                                                \
    __asm__ volatile(".insn r CUSTOM_0, " #funct3 ", 0, %0, %z1, x0" : "=r"(result_) : "rJ"(level)); \
    result_;                                                                                         \
  })
/* Takes the oldest miss up. It gives the lowest level whose table it remembers for that page, or NIC_NO_MISS. */
#define NIC_WALK_BEGIN() NIC_WALK(0, 0)
/* Reads that level's entry, and gives its low word. It remembers the table that the entry points to. */
#define NIC_WALK_LOAD(level) NIC_WALK(1, level)
/* Answers the miss with the entry that was read last. */
#define NIC_WALK_FILL(level) NIC_WALK(2, level)

/* ---- The shipped firmware. Without a `main` of your own you get all of it, and may replace any of its hooks. */

/* Brings the NIC up, and serves it for ever. Under the boot workload it returns once the NIC is ready or has failed. */
int nic_serve(void);

/* Returns 0, or a CONTROL_FAILURE_IS_ code. */
uint32_t nic_bring_up_cmac(void);

/* Each does the oldest piece of work that waits, if there is one. */
void nic_translate(void);
void nic_translate_on_asip(void);
void nic_receive_packet(void);
void nic_run_command(void);
void nic_forward_event(void);

/* The mailbox command CONTROL_FIRST_FIRMWARE_COMMAND gives the count that its argument names. */
enum nic_count { NIC_COMMANDS, NIC_EVENTS, NIC_MISSES, NIC_PACKETS, NIC_ERRORS, NIC_LOST_INTERRUPTS, NIC_COUNTS };
extern uint32_t nic_counts[NIC_COUNTS];

struct nic_packet {
  uint32_t opcode, length, qp, psn, key;
  uint64_t address;
};

/* Hooks. */
/* Before the NIC is ready, at boot and after a function-level reset. */
void nic_on_start(void);
/* With nic.firmware.sees_packets. False drops the packet. */
bool nic_on_packet(const struct nic_packet* packet);
/* For the mailbox commands above CONTROL_FIRST_FIRMWARE_COMMAND. It returns the result, or CONTROL_REFUSED. */
uint32_t nic_on_command(uint32_t command);
/* For the lines of your own blocks, from 0 to 7. */
void nic_on_user_interrupt(uint32_t line);

#ifdef __cplusplus
}
#endif
