#pragma once

#include "systems/opencapi/formats/packet.h"

// How the operating system and the host's MMU speak of address spaces. The MMU has the registers of
// translation_registers.h, with ROOT as the address of the process elements.

namespace nicsim::proto::opencapi {

/// One address space holds the driver's rings and tables, and the other the programs' buffers.
inline constexpr Pasid kDriverSpace{0}, kProcessSpace{1};
inline constexpr std::uint32_t kSpaces = 2;

/// The size of a process element, whose first word is the address of the top page table.
inline constexpr std::uint32_t kProcessElement_B = 128;
constexpr std::uint64_t element_offset_B(Pasid pasid) {
  return std::uint64_t{static_cast<std::uint32_t>(pasid)} * kProcessElement_B;
}

/// What PAGE_REQUEST shows.
struct PageFault {
  Pasid pasid{};
  std::uint64_t page = 0;
  bool is_write = false;

  friend constexpr bool operator==(const PageFault&, const PageFault&) = default;

  [[nodiscard]] constexpr std::uint64_t encode() const {
    return page | static_cast<std::uint32_t>(pasid) << 2U | (is_write ? 2U : 0U) | 1U;
  }
  static constexpr PageFault decode(std::uint64_t value) {
    return {Pasid{static_cast<std::uint32_t>(value % sim::kPage_B >> 2U)}, value / sim::kPage_B * sim::kPage_B,
            (value & 2U) != 0};
  }
};

/// What is written to PAGE_RESPONSE.
enum class FaultAnswer : std::uint8_t { restart, address_error };

}  // namespace nicsim::proto::opencapi
