#pragma once

#include <algorithm>
#include <functional>

#include "models/ports/ethernet_ports.h"
#include "sim/serialiser.h"
#include "sim/simulation.h"

namespace nicsim::link {

/// The sending side of a line. It gives frames and ordered sets their time on the wire.
class LineEnd {
 public:
  struct Control {
    ports::LineState state{};
    bool is_enabled = true;
    /// The time from the choice of a frame to its first bit on the line.
    sim::Time latency{};
    /// In loopback, the signal goes here instead of the line.
    std::function<void(sim::Time, ports::LineSignal&&)> loopback{};
  };

  struct Setup {
    sim::Initiator<ports::Line>& socket;
    sim::Resource& resource;
    Control control;
    /// The body of `transmitter`.
    std::function<void()> transmit;
  };

  LineEnd(const sim::Scope& scope, sim::BitRate rate, const Setup& setup)
      : control(setup.control),
        byte_clock(rate.byte_rate()),
        wire(setup.resource, byte_clock),
        transmitter(scope.calendar(), setup.transmit),
        socket_(setup.socket) {}

  Control control;
  const sim::Clock byte_clock;
  sim::Serialiser wire;
  /// The process that chooses the frames. Whatever may change its choice wakes it.
  sim::Process transmitter;
  /// For untimed observers: the bytes of the line that were used, with preambles, gaps and ordered sets.
  std::uint64_t used_B = 0;

  /// The time from the first bit of a frame's preamble to the last of its FCS.
  [[nodiscard]] sim::Time frame_time(std::uint32_t frame_B) const {
    return byte_clock.time_of({proto::kPreamble_B + frame_B + proto::kFcs_B});
  }

  void emit(sim::Time at, ports::LineSignal&& signal) {
    control.loopback ? control.loopback(at, std::move(signal)) : socket_.send(at, std::move(signal));
  }

  /// Puts an ordered set on the line at once, even in the middle of a frame.
  void send(proto::OrderedSet set) {
    if (control.is_enabled && !control.loopback) {
      occupy(proto::kOrderedSet_B);
      emit(transmitter.now() + control.latency, {{}, control.state, set});
    }
  }

 protected:
  /// Takes the next free bytes of the wire, and returns when the first of them is on the line.
  sim::Time occupy(std::uint32_t length_B) {
    used_B += length_B;
    return wire.occupy(transmitter.now(), {length_B}).begin + control.latency;
  }

 private:
  sim::Initiator<ports::Line>& socket_;
};

/// The bytes of a frame as LLR and CBFC count them: with its padding and FCS.
inline std::uint32_t counted_B(std::uint32_t frame_B) {
  return std::max(frame_B, proto::kShortestFrame_B) + proto::kFcs_B;
}

}  // namespace nicsim::link
