#pragma once

#include <array>
#include <cstdint>

#include "systems/eci/formats/wire.h"

// The addresses whose home is the FPGA. The CPU caches them.

namespace nicsim::proto::eci {

inline constexpr sim::AddressRange kFpgaMemory{1024 * sim::kGiB, 128 * sim::kGiB};
/// Two lines for each QP. No memory is behind them.
inline constexpr sim::AddressRange kDoorbellLines{kFpgaMemory.base + kFpgaMemory.size_B, 16 * sim::kMiB};
/// Four views of `kHeldEntries`, with a line for each entry.
inline constexpr sim::AddressRange kHeldLines{kDoorbellLines.base + kDoorbellLines.size_B, 8 * sim::kGiB};
inline constexpr sim::AddressRange kFpgaHome{kFpgaMemory.base, kHeldLines.base + kHeldLines.size_B - kFpgaMemory.base};
/// Where the NIC writes completions of half a line for `Completions::held_lines`. Only the NIC reaches it.
inline constexpr sim::AddressRange kHeldEntries{kFpgaHome.base + kFpgaHome.size_B, kHeldLines.size_B / 8};

enum class Completions : std::uint8_t { memory, lines, held_lines };

/// What a read of `kHeldLines` asks for.
struct HeldRead {
  /// The offset of the entry in `kHeldEntries`.
  std::uint64_t entry_offset_B = 0;
  /// The owner bit of the lap that software is in.
  std::uint8_t owner = 0;
  /// The FPGA holds the read back until the entry has come. Otherwise it answers at once.
  bool waits = false;

  [[nodiscard]] constexpr std::uint64_t line_offset_B() const {
    return 2 * (entry_offset_B + (((waits ? 2U : 0U) + owner) * kHeldEntries.size_B));
  }
  static constexpr HeldRead at(std::uint64_t line_offset_B) {
    const std::uint64_t view = line_offset_B / 2 / kHeldEntries.size_B;
    return {line_offset_B / 2 % kHeldEntries.size_B, static_cast<std::uint8_t>(view % 2), view >= 2};
  }
};

/// The other line of a doorbell's pair.
constexpr std::uint64_t twin_of(std::uint64_t address) { return address ^ kLine_B; }

/// What software puts into a doorbell's line: one write to the NIC's BAR.
struct DoorbellLine {
  std::uint32_t bar_offset_B = 0;
  /// Zero in a line that has not been filled.
  std::uint32_t length_B = 0;
  std::array<std::uint8_t, kLine_B - kWord_B> bytes{};
};
static_assert(sizeof(DoorbellLine) == kLine_B);

}  // namespace nicsim::proto::eci
