#pragma once

#include <functional>

#include "models/ports/ethernet_ports.h"
#include "sim/calendar.h"

namespace nicsim::link {

/// What LLR and CBFC need of the MAC that they are part of.
struct LineEnd {
  /// Puts an ordered set on the line at once, even in mid-frame.
  std::function<void(proto::OrderedSet)> send;
  /// It chooses the frames, and is woken when it may have a new choice.
  sim::Process& transmitter;
};

/// The bytes of a frame as LLR and CBFC count them: with its padding and FCS.
inline std::uint32_t counted_B(std::uint32_t frame_B) {
  return std::max(frame_B, proto::kShortestFrame_B) + proto::kFcs_B;
}

}  // namespace nicsim::link
