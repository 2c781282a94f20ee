#pragma once

#include "models/memory/controller.h"
#include "models/ports/byte_streams.h"
#include "sim/inbox.h"
#include "systems/tcp/hardware/config.h"

// The timing of the TCP engine's buffers. Their bytes are in the connections.

namespace nicsim::tcp {

/// A FIFO whose entries leave in order, at times that are known when they enter.
class TimedFifo {
 public:
  TimedFifo(const sim::Scope& scope, std::string_view name, std::uint32_t capacity_B)
      : capacity_B_(capacity_B), gauge_(scope.gauge(name, "B", capacity_B, 8)) {}

  [[nodiscard]] bool has_room(sim::Time now, std::uint32_t length_B) {
    asked_at_ = now;
    while (!entries_.empty() && entries_.front().at <= now) {
      fill_B_ -= entries_.pop().value;
    }
    return fill_B_ + length_B <= capacity_B_;
  }

  /// Returns the first time from `from` on at which it has room. The caller must then `add` that much.
  sim::Time make_room(sim::Time from, std::uint32_t length_B) {
    while (!has_room(from, length_B)) {
      from = entries_.front().at;
    }
    return from;
  }

  /// The bytes enter at the time for which room was last asked.
  void add(sim::Time leaves_at, std::uint32_t length_B) {
    gauge_.add(asked_at_, length_B);
    gauge_.add(leaves_at, -std::int64_t{length_B});
    entries_.push({leaves_at, length_B});
    fill_B_ += length_B;
  }

 private:
  std::uint32_t capacity_B_;
  sim::Gauge gauge_;
  sim::Time asked_at_{};
  std::uint32_t fill_B_ = 0;
  sim::Ring<sim::Timed<std::uint32_t>> entries_;
};

/// The card memory of one direction, with a ring for each session. It books accesses in the order of the calls.
class SessionMemory {
 public:
  SessionMemory(const sim::Scope& scope, const Config& config)
      : controller_(scope, config.memory, nullptr),
        buffer_B_(config.buffer_B),
        read_B_(scope.counter("read_bytes", "B", "Bytes read from the sessions' buffers")),
        written_B_(scope.counter("written_bytes", "B", "Bytes written to them")) {}

  // These return when the access is done.
  sim::Time read(sim::Time at, Session session, proto::tcp::Position position, std::uint32_t length_B) {
    read_B_ += length_B;
    return access(at, session, position, length_B, false);
  }
  /// Reads bytes that have been written. Writes are booked ahead of their time, so this goes before those that wait,
  /// and the later ones make up for its time on the bus.
  sim::Time read_first(sim::Time at, Session session, proto::tcp::Position position, std::uint32_t length_B) {
    controller_.catch_up(at);
    const sim::Time booked = std::max(at, controller_.entrance().free_at());
    const sim::Time lead = booked - std::max(at, first_reads_end_);
    const sim::Time done = read(at, session, position, length_B);
    first_reads_end_ = controller_.entrance().free_at() - lead;
    return done - lead;
  }
  sim::Time write(sim::Time at, Session session, proto::tcp::Position position, std::uint32_t length_B) {
    written_B_ += length_B;
    return access(at, session, position, length_B, true);
  }

 private:
  sim::Time access(sim::Time at, Session session, proto::tcp::Position position, std::uint64_t length_B,
                   bool is_write) {
    controller_.catch_up(at);
    sim::Time done = at;
    for (std::uint64_t offset_B = static_cast<std::uint64_t>(position - 1) % buffer_B_; length_B > 0; offset_B = 0) {
      const sim::AddressRange part{(static_cast<std::uint64_t>(session) * buffer_B_) + offset_B,
                                   std::min(length_B, buffer_B_ - offset_B)};
      const auto lines =
          sim::divide_up<std::uint64_t>((part.base % sim::kCacheLine_B) + part.size_B, sim::kCacheLine_B);
      const sim::Time crossed = controller_.entrance().occupy(at, {static_cast<std::int64_t>(lines)}).end;
      done = std::max(done, controller_.access(crossed, part, is_write));
      length_B -= part.size_B;
    }
    return done;
  }

  memory::Controller controller_;
  std::uint64_t buffer_B_;
  sim::Time first_reads_end_{};
  sim::Counter read_B_, written_B_;
};

}  // namespace nicsim::tcp
