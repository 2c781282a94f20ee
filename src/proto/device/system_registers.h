#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "sim/address.h"
#include "sim/register_spec.h"

// The registers that only the NIC's own processor reaches.

namespace nicsim::proto::system_registers {

using sim::RegisterSpec;

inline constexpr std::uint32_t kMemoryBase = 0x8000'0000;
/// The NIC's BAR, and above it the two ranges below, as the processor sees them.
inline constexpr sim::AddressRange kBus{0x1000'0000, 0x1000'0000};
inline constexpr sim::AddressRange kSystemRange{0x100'0000, 0x1000};
inline constexpr sim::AddressRange kUserRange{0x200'0000, kBus.size_B - 0x200'0000};

/// Bits of mip and mie, and causes of interrupts. From `mailbox` on they are latched, and firmware clears them in mip.
enum class Interrupt : std::uint8_t {
  timer = 7,
  mailbox = 16,
  tlb_miss,
  packet,
  event,
  dma,
  error,
  reset,
  first_user = 24
};
inline constexpr std::array<std::string_view, 7> kInterruptNames = {"mailbox", "tlb_miss", "packet", "event",
                                                                    "dma",     "error",    "reset"};
inline constexpr unsigned kUserInterrupts = 8;

inline constexpr RegisterSpec kConsole{"CONSOLE", 0x00, "[7:0] character"};
inline constexpr RegisterSpec kExit{"EXIT", 0x04, "Stops the processor. 0 is a pass, and anything else fails the run"};
inline constexpr RegisterSpec kUnhandled{"UNHANDLED", 0x08,
                                         "Any write reports the trap in mcause and mepc as one with no handler"};
inline constexpr RegisterSpec kMemorySize = sim::read_only({"MEMORY_SIZE", 0x0C, "Bytes of local memory"});
inline constexpr RegisterSpec kClock = sim::read_only({"CLOCK", 0x10, "The processor's clock, in kHz"});
inline constexpr RegisterSpec kStraps = sim::read_only(
    {"STRAPS", 0x14,
     "[0] alone: the boot workload runs, with no driver. [1] serves misses, [2] walk instructions, [3] sees packets. "
     "[4] FEC, [5] FEC correction, [6] FEC indication, [24:16] pause classes: how the port is to be set up. [11:8] "
     "node"});

struct Straps {
  bool is_alone = false, serves_misses = false, has_walk_instructions = false, sees_packets = false;
  bool has_fec = false, corrects_errors = false, indicates_errors = false;
  unsigned node = 0;
  unsigned pause_classes = 0;

  [[nodiscard]] constexpr std::uint32_t encode() const {
    std::uint32_t word = node << 8U | pause_classes << 16U;
    unsigned bit = 0;
    for (const bool is_set :
         {is_alone, serves_misses, has_walk_instructions, sees_packets, has_fec, corrects_errors, indicates_errors}) {
      word |= (is_set ? 1U : 0U) << bit++;
    }
    return word;
  }
};

inline constexpr RegisterSpec kTimerCompare{
    "TIMER_COMPARE", 0x20,
    "The timer interrupt is pending from this value of the time CSR on. Each half takes effect at once", 8,
    ~std::uint64_t{0}};
inline constexpr RegisterSpec kWatchdogEnable{"WATCHDOG_ENABLE", 0x28,
                                              "[0] on: the watchdog counts. Any write starts the count again"};
inline constexpr RegisterSpec kWatchdogCycles{"WATCHDOG_CYCLES", 0x2C,
                                              "Cycles from the start of the count to a watchdog reset", 4, 0xFFFF'FFFF};
inline constexpr RegisterSpec kWatchdogKick =
    sim::enabled_by(kWatchdogEnable, {"WATCHDOG_KICK", 0x30, "Any write starts the count again"});

inline constexpr RegisterSpec kErrors{
    "ERRORS", 0x40, "[0] ECC corrected, [1] ECC uncorrectable, [2] PCIe completion: write a 1 to clear a bit"};
inline constexpr std::uint32_t kEccCorrected = 1U << 0U;
inline constexpr std::uint32_t kEccUncorrectable = 1U << 1U;
inline constexpr std::uint32_t kPcieCompletion = 1U << 2U;
inline constexpr RegisterSpec kEccAddress =
    sim::read_only({"ECC_ADDRESS", 0x44, "The address of the word with the last ECC error"});
inline constexpr RegisterSpec kPcieAddress =
    sim::read_only({"PCIE_ADDRESS", 0x48, "The bus address of the NIC's last read that was refused or timed out", 8});

inline constexpr RegisterSpec kDmaEnable{"DMA_ENABLE", 0x60, "[0] on"};
inline constexpr RegisterSpec kDmaDoorbell = sim::enabled_by(
    kDmaEnable, {"DMA_DOORBELL", 0x64, "The address of a descriptor in local memory, which is read at once"});

/// A transfer between local memory and a bus address. It lies within one page of the bus.
struct DmaDescriptor {
  /// Firmware sets it last, and the engine clears it when it is done.
  static constexpr std::uint32_t kValid = 1U << 0U;
  static constexpr std::uint32_t kToHost = 1U << 1U;
  static constexpr std::uint32_t kInterrupt = 1U << 2U;
  static constexpr std::uint32_t kFailed = 1U << 3U;

  std::uint32_t bus_low, bus_high, local, length_B, flags;
};
inline constexpr unsigned kDmaTransfers = 8;

}  // namespace nicsim::proto::system_registers
