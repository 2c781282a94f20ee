#pragma once

#include "proto/device/address_map.h"
#include "proto/device/slot_registers.h"

// Coyote's shell. A tenant is given only the page with its slot's registers; all of these are the driver's.

namespace nicsim::proto::coyote_registers {

using sim::RegisterSpec;

/// The calls of vFPGA n go by the registers of slot `kFirstSlot + n`.
inline constexpr unsigned kFirstSlot = 240;
static_assert(slot_registers::range_of(kFirstSlot).base == 0x10'0000);
inline constexpr sim::AddressRange kShellRange{0x11'0000, 0x1'0000};

inline constexpr std::uint64_t kLargePage_B = 2 * sim::kMiB;
inline constexpr std::uint64_t kAddressSpace_B = std::uint64_t{1} << 48U;
inline constexpr std::uint64_t kCardMemory_B = 16 * sim::kGiB;

/// The key of a transfer says where it wants its pages.
enum class Location : std::uint8_t { host, card };

/// A page as the MMU's registers name it.
struct PageTag {
  static constexpr std::uint64_t kOnCard = 1, kLarge = 2, kRefuse = 4, kValid = 8;

  static constexpr PageTag of(std::uint64_t process, sim::VirtualAddress address, Location location) {
    return {process << 48U | address.value / sim::kPage_B * sim::kPage_B | kValid |
            (location == Location::card ? kOnCard : 0)};
  }

  std::uint64_t bits = 0;

  [[nodiscard]] constexpr bool has(std::uint64_t flag) const { return (bits & flag) != 0; }
  [[nodiscard]] constexpr std::uint64_t process() const { return bits >> 48U; }
  [[nodiscard]] constexpr Location location() const { return has(kOnCard) ? Location::card : Location::host; }
  [[nodiscard]] constexpr sim::VirtualAddress address() const {
    return {bits % kAddressSpace_B / sim::kPage_B * sim::kPage_B};
  }
};

/// How a bitstream begins.
struct BitstreamHeader {
  static constexpr std::uint32_t kSync = 0xAA99'5566;

  std::uint32_t sync = kSync;
  /// The kernel's place in `nic.coyote.kernels`.
  std::uint32_t kernel = 0;
};

enum class Interrupt : std::uint8_t { fault = 8, migration, reconfiguration };
constexpr std::uint64_t address_of(Interrupt interrupt, unsigned nic) {
  return address_map::address_of(static_cast<address_map::Vector>(interrupt), nic);
}

inline constexpr RegisterSpec kFaults{"FAULTS", 0x000, "A bit for each vFPGA that waits for the driver"};
inline constexpr RegisterSpec kFaultInterrupt{"FAULT_INTERRUPT", 0x008, "The address of the interrupt's message", 8};

// The registers of a mover, at offsets from its base.
inline constexpr std::uint32_t kMigration = 0x100, kReconfiguration = 0x200;
inline constexpr std::uint32_t kMostMoves = 256;
inline constexpr std::uint64_t kToHost = std::uint64_t{1} << 32U, kInterrupts = std::uint64_t{1} << 33U;
inline constexpr RegisterSpec kMoveHost{"MOVE_HOST", 0x00, "The bus address in host memory", 8};
inline constexpr RegisterSpec kMoveTarget{"MOVE_TARGET", 0x08, "An address in card memory, or a vFPGA's number", 8};
inline constexpr RegisterSpec kMove{"MOVE", 0x10, "[31:0] length, [32] to_host, [33] interrupt: queues a move", 8};
inline constexpr RegisterSpec kMoveInterrupt{"MOVE_INTERRUPT", 0x18, "The address of the interrupt's message", 8};

// The registers of a vFPGA, at offsets from its base.
constexpr std::uint32_t base_of(unsigned vfpga) { return 0x1000 * (vfpga + 1); }
inline constexpr RegisterSpec kProcess{"PROCESS", 0x00,
                                       "[15:0] process: whose addresses it uses. Unless 0, it locks the rings"};
inline constexpr RegisterSpec kFault{"FAULT", 0x08, "The tag of the page that has missed, or 0", 8};
inline constexpr RegisterSpec kAnswer{"ANSWER", 0x10, "The tag from FAULT: retries or refuses the packet", 8};
inline constexpr RegisterSpec kPage{"PAGE", 0x18, "The tag for FILL and INVALIDATE", 8};
inline constexpr RegisterSpec kFill{"FILL", 0x20, "Maps PAGE to this bus or card address", 8};
inline constexpr RegisterSpec kInvalidate{"INVALIDATE", 0x28, "Unmaps this many bytes from PAGE on; 0 when done", 8};
inline constexpr RegisterSpec kStopClock{"STOP_CLOCK", 0x30, "[0] stop: the kernel takes no step"};
inline constexpr RegisterSpec kBytesRead{"BYTES_READ", 0x38, "Bytes that the vFPGA has read", 8};
inline constexpr RegisterSpec kStuck{"STUCK", 0x40,
                                     "[0] stuck: it holds a call, and neither its kernel nor a DMA moves"};

}  // namespace nicsim::proto::coyote_registers
