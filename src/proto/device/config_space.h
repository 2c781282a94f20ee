#pragma once

#include <cstdint>

#include "sim/register_spec.h"

namespace nicsim::proto::config_space {

// The part of PCI configuration space that enumeration needs. Every access is one double word.

inline constexpr sim::RegisterSpec kIdentity{"IDENTITY", 0x00, "Vendor and device; all ones where there is none"};
inline constexpr sim::RegisterSpec kCommand{"COMMAND", 0x04, "[1] memory space, [2] bus master"};
inline constexpr sim::RegisterSpec kClass{"CLASS", 0x08, "[31:16] class and subclass"};
inline constexpr sim::RegisterSpec kHeaderType{"HEADER_TYPE", 0x0C, "[22:16] 0 for an endpoint, 1 for a bridge"};

// An endpoint.
inline constexpr sim::RegisterSpec kBarLow{"BAR0", 0x10, "A prefetchable 64-bit BAR. Bits below its size stay 0"};
inline constexpr sim::RegisterSpec kBarHigh{"BAR1", 0x14, "The upper half of BAR0"};
inline constexpr sim::RegisterSpec kSubsystem{"SUBSYSTEM", 0x2C, "[31:16] the N of nicN or gpuN"};

// A bridge.
inline constexpr sim::RegisterSpec kBuses{"BUSES", 0x18, "[7:0] primary, [15:8] secondary, [23:16] subordinate"};
inline constexpr sim::RegisterSpec kWindow{"PREFETCHABLE", 0x24,
                                           "Bits 31:20 of the window's base in [15:4], and of its limit in [31:20]"};
inline constexpr sim::RegisterSpec kWindowBaseHigh{"PREFETCHABLE_BASE", 0x28, "Bits 63:32 of the base"};
inline constexpr sim::RegisterSpec kWindowLimitHigh{"PREFETCHABLE_LIMIT", 0x2C, "Bits 63:32 of the limit"};

inline constexpr std::uint32_t kAbsent = 0xFFFFFFFF;
inline constexpr std::uint32_t kMemorySpace = 1U << 1U;
inline constexpr std::uint32_t kBusMaster = 1U << 2U;
inline constexpr std::uint32_t kBarFlags = 0xC;
inline constexpr std::uint64_t kWindowGrain_B = 1U << 20U;

enum class Class : std::uint16_t { network = 0x0200, gpu = 0x0302, bridge = 0x0604 };

/// A link has one device, so its bus number names a requester.
enum class Bus : std::uint8_t { root = 0, iommu = 0xFF };

inline constexpr unsigned kDevicesOnBus = 32;

/// An offset into the enhanced configuration window (ECAM).
constexpr std::uint64_t address_of(Bus bus, unsigned device) {
  return std::uint64_t{static_cast<std::uint8_t>(bus)} << 20U | device << 15U;
}
constexpr Bus bus_of(std::uint64_t address) { return static_cast<Bus>(address >> 20U); }
constexpr unsigned device_of(std::uint64_t address) { return (address >> 15U) % kDevicesOnBus; }

}  // namespace nicsim::proto::config_space
