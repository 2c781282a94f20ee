#pragma once

#include <cstdint>
#include <optional>

#include "proto/wire/link_control.h"
#include "sim/pool.h"
#include "sim/socket.h"
#include "sim/spans.h"

// The connections of a MAC: to its user logic, and to the line.

namespace nicsim::ports {

/// A poisoned FCS says that the damage was done before this link, so a replay would not help.
enum class Damage : std::uint8_t { none, bad_fcs, first_of_bad_codeword, in_bad_codeword, poisoned };

/// An Ethernet frame without its FCS, which takes its time on the line and is right unless `damage` says not.
struct Frame {
  sim::BufferRef buffer;
  /// The time from the frame's first beat or bit to its last.
  sim::Time duration{};
  /// The request that the frame serves, if an untimed observer wants to know.
  sim::Subject subject{};
  Damage damage = Damage::none;
  /// The number in the frame's preamble, if LLR protects it.
  std::optional<proto::LinkSequence> sequence{};
};

struct FifoSpace {
  std::int32_t bytes = 0;
};

/// From user logic to the MAC. A frame arrives with its first beat. The user may start one while the
/// space that it has been given is more than the bytes that it has sent.
struct TransmitStream {
  using Request = Frame;
  using Reply = FifoSpace;
};

/// From the MAC to user logic. A frame arrives with its last beat, and cannot be refused.
struct ReceiveStream {
  using Request = Frame;
  using Reply = sim::NoReply;
};

/// Levels, with a bit for each pause class: a request pauses the far end, and a reply pauses the user.
struct PauseSignals {
  struct Request {
    std::uint16_t classes = 0;
  };
  struct Reply {
    std::uint16_t classes = 0;
  };
};

/// What a transmitter puts on the line between frames.
struct LineState {
  bool has_signal = false;
  bool has_fec = false;
  bool sends_local_fault = false;
  bool sends_remote_fault = false;
  /// Receivers align only to their own arrangement of lanes.
  std::uint8_t lane_mode = 0;

  friend bool operator==(const LineState&, const LineState&) = default;
};

/// A frame, which arrives with its last bit. A signal with no frame is an ordered set, or else a change of state.
struct LineSignal {
  Frame frame;
  LineState state;
  proto::OrderedSet set{};
};

struct Line {
  using Request = LineSignal;
  using Reply = sim::NoReply;
};

}  // namespace nicsim::ports
