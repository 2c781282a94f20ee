#pragma once

#include <limits>
#include <span>

#include "sim/address.h"
#include "sim/payload.h"

namespace nicsim::card {

inline constexpr sim::Cycles kNoCycle{std::numeric_limits<std::int64_t>::max()};

/// One AXI transaction, from its port to a channel and back.
struct Burst {
  /// The request that this burst answers. Only the last burst of a request has it.
  sim::Payload* answers = nullptr;
  sim::PhysicalAddress address;
  std::span<std::uint8_t> data;
  std::uint32_t label = 0;
  unsigned port = 0;
  unsigned channel = 0;
  bool is_write = false;
  sim::Cycles beats;
  /// When its request is at the end of the link that it is on.
  sim::Cycles arrives_at;
  /// The bytes of the burst that the DRAM has moved.
  std::uint32_t moved_B = 0;
  /// When the end of its response could leave the port.
  sim::Cycles done_at = kNoCycle;

  /// The cycles that its request, and its response, take of a link's data wires.
  [[nodiscard]] sim::Cycles request_beats() const { return is_write ? beats : sim::Cycles{1}; }
  [[nodiscard]] sim::Cycles response_beats() const { return is_write ? sim::Cycles{1} : beats; }

  void clear() { *this = {}; }
};

}  // namespace nicsim::card
