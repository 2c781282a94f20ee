#pragma once

#include <array>
#include <cstdint>

#include "sim/address.h"
#include "sim/register_spec.h"

// How the host calls the kernel in a slot. It writes calls to a ring in its memory and rings the doorbell. The slot
// fetches them, and writes a return for each to a second ring.

namespace nicsim::proto::slot_registers {

using sim::RegisterSpec;

inline constexpr unsigned kMostSlots = 16;
constexpr sim::AddressRange range_of(unsigned slot) { return {0x1'0000 + (std::uint64_t{slot} * 0x1000), 0x1000}; }

inline constexpr std::uint32_t kRingEntries = 256;

struct Memory {
  std::uint64_t address = 0;
  std::uint32_t length_B = 0;
  std::uint32_t key = 0;
};

struct CallEntry {
  std::array<std::uint64_t, 8> arguments{};
  Memory source{};
  Memory destination{};
  /// If it is not 0, the output goes to the peer of this QP, and `destination` lies there.
  std::uint32_t qp = 0;
  std::array<std::uint32_t, 7> reserved{};
};
static_assert(sizeof(CallEntry) == 128);

struct ReturnEntry {
  std::uint64_t value = 0;
  std::uint32_t output_B = 0;
  std::uint16_t status = 0;
  /// The number of returns so far, including this one.
  std::uint16_t count = 0;
};
static_assert(sizeof(ReturnEntry) == 16);

inline constexpr RegisterSpec kCallRing{"CALL_RING", 0x000, "The bus address of 256 calls of 128 B", 8};
inline constexpr RegisterSpec kReturnRing{"RETURN_RING", 0x008, "The bus address of 256 returns of 16 B", 8};
inline constexpr RegisterSpec kDoorbell{"DOORBELL", 0x010, "The count of calls posted, which wraps"};
constexpr RegisterSpec control(unsigned index) {
  return {"CONTROL", 0x100 + (8 * index), "The kernel defines these. A write wakes the kernel", 8};
}

}  // namespace nicsim::proto::slot_registers
