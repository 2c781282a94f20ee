#pragma once

#include "sim/register_spec.h"

// The registers of the IOMMU and of the NIC's TLB.

namespace nicsim::proto::translation_registers {

inline constexpr sim::RegisterSpec kRoot{
    "ROOT", 0x00, "Address of the top page table. A write turns translation on and empties the caches", 8};
inline constexpr sim::RegisterSpec kBusy{"BUSY", 0x08, "1 until the last write of ROOT has taken effect"};

}  // namespace nicsim::proto::translation_registers
