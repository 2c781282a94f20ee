#pragma once

#include "proto/device/nic_registers.h"
#include "sim/address.h"
#include "sim/units.h"

// Where things are in a node's physical address space. Memory and the BARs lie above 4 GiB, so that
// requests to them have the long TLP header.

namespace nicsim::proto::address_map {

inline constexpr sim::AddressRange kIommuRegisters{0xFED9'0000, 0x1000};
/// A write here is an interrupt, as on x86.
inline constexpr sim::AddressRange kInterrupts{0xFEE0'0000, 0x10'0000};
inline constexpr sim::AddressRange kHostMemory{64 * sim::kGiB, 128 * sim::kGiB};
inline constexpr sim::AddressRange kGpuBar{0x2000'0000'0000, 64 * sim::kGiB};
inline constexpr sim::AddressRange kNicBar{0x3000'0000'0000, nic_registers::kBar_B};

}  // namespace nicsim::proto::address_map
