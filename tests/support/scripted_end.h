#pragma once

#include <vector>

#include "models/ports/ethernet_ports.h"
#include "proto/wire/ethernet.h"
#include "tests/support/bench.h"

namespace nicsim::test {

/// The far end of an Ethernet line. It sends what a test tells it to, obeys nothing, and notes all that comes.
struct ScriptedEnd {
  struct Seen {
    /// The time of a frame's first bit.
    double at_ns = 0;
    ports::Frame frame;

    [[nodiscard]] proto::Bytes bytes() const { return frame.buffer->bytes(); }
  };

  explicit ScriptedEnd(Bench& its_bench) : bench(its_bench) {}

  /// A frame's first bit leaves at `start`. Its 8 B of preamble and 4 B of FCS take their time too.
  void send(sim::Time start, ports::Frame frame, double byte_ns = 0.08) {
    frame.duration = std::chrono::round<sim::Time>(std::chrono::nanoseconds(1) * byte_ns * (frame.buffer->size() + 12));
    bench.at(start - sim::kInstant, [=, this] { out.send(start + frame.duration, {frame, {}}); });
  }

  void take(sim::Time at, ports::LineSignal& signal) {
    if (signal.frame.buffer) {
      frames.push_back({sim::to_ns(at - signal.frame.duration), std::move(signal.frame)});
    } else if (signal.set) {
      sets.push_back({at, signal.set});
    }
  }

  Bench& bench;
  std::vector<Seen> frames;
  std::vector<sim::Timed<proto::OrderedSet>> sets;
  sim::Initiator<ports::Line> out{"out"};
  sim::Target<ports::Line> in{"in", [this](sim::Time at, ports::LineSignal& signal) { take(at, signal); }};
};

inline ports::Frame zeroed_frame(Bench& bench, std::uint32_t length_B) {
  const sim::BufferRef buffer = bench.simulation.buffers.take(length_B);
  std::ranges::fill(buffer->bytes(), 0);
  return {buffer};
}

inline proto::PauseFrame pause_of(unsigned priority, std::uint16_t quanta) {
  proto::PauseFrame pause{static_cast<std::uint16_t>(1U << priority)};
  pause.quanta.at(priority) = quanta;
  return pause;
}

/// The quanta that a frame asks of a priority, or nothing if it is no pause frame for that priority.
inline std::optional<std::uint16_t> quanta_in(const ScriptedEnd::Seen& seen, unsigned priority) {
  const std::optional pause = proto::parse_pause_frame(seen.bytes());
  return pause && pause->classes == 1U << priority ? std::optional(pause->quanta.at(priority)) : std::nullopt;
}

}  // namespace nicsim::test
