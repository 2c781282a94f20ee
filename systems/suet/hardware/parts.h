#pragma once

#include "sim/serialiser.h"
#include "sim/simulation.h"
#include "systems/suet/hardware/config.h"

namespace nicsim::xpu {

/// Requests and responses have a queue, a connection, a priority and a buffer each, so that requests block no response.
enum TrafficClass : std::uint8_t { kRequests, kResponses };
inline constexpr std::array kClasses = {kRequests, kResponses};

/// What the parts of one endpoint have in common.
struct Context {
  sim::Scope scope;
  const Config& config;
  const ProtocolConfig& protocol;
  /// The link's settings, with the rate of this XPU's own cable.
  link::Config link;
  proto::suet::XpuNumber self;
  unsigned xpus;
  /// `suet.timeout`, with `auto` worked out.
  sim::Time timeout;
  std::uint64_t seed;
  sim::Clock clock{config.clock};

  [[nodiscard]] unsigned priority_of(TrafficClass traffic) const {
    return traffic == kRequests ? link.priority : protocol.response_priority;
  }
  /// The most that the commands of a packet may take, and the data of one.
  [[nodiscard]] std::uint32_t longest_body_B() const { return link.mtu_B - protocol.packet_overhead_B(link); }
  [[nodiscard]] std::uint32_t longest_command_B() const {
    const std::uint32_t fitting_B = (longest_body_B() - protocol.command_overhead_B()) / 64 * 64;
    return std::min({protocol.longest_command_B, protocol.payload_B, fitting_B});
  }

  /// One direction of the bus. Each lane takes a beat in a cycle, and a command at least one.
  [[nodiscard]] sim::Serialiser make_bus(std::string_view name) const {
    return {scope.rate(name, sim::raise("xpu.lanes", "xpu.width", "xpu.clock")),
            sim::Clock({config.clock.hz * config.lanes}), config.width_bits / 8};
  }
};

class Transport;

/// The base of the blocks around an endpoint's transport: the bus interface, the executor and the MAC.
class Part {
 public:
  Part(const Context& context, Transport& transport) : context_(context), transport_(transport) {}

 protected:
  const Context& context_;
  const sim::Scope& scope_ = context_.scope;
  Transport& transport_;
};

/// Marks `window` as one that its users wait for only while `companion` is idle.
inline sim::Resource& beside(const sim::Resource& companion, sim::Resource& window) {
  window.companion = &companion;
  return window;
}

/// A buffer or a table of the endpoint, of which users take a share and give it back at a time not known before.
class Room {
 public:
  /// The gauge takes its name from `stall`.
  Room(const sim::Scope& scope, sim::Resource& stall, std::string_view unit, std::uint64_t capacity, std::uint32_t bits)
      : calendar_(scope.calendar()),
        capacity_(capacity),
        fill_(scope.gauge(std::string_view(stall.name).substr(scope.path().size() + 1), unit, capacity, bits)),
        stall_(stall) {}

  [[nodiscard]] bool is_over_half_full() const { return 2 * used_ > capacity_; }

  /// Whether `amount` fits. If not, the room counts as stalled until something is given back.
  bool has(std::uint64_t amount) {
    const bool fits = used_ + amount <= capacity_;
    stall_.set(calendar_.now(), !fits);
    return fits;
  }
  void take(std::uint64_t amount) { fill_.set(calendar_.now(), used_ += amount); }
  void give(std::uint64_t amount) {
    fill_.set(calendar_.now(), used_ -= amount);
    stall_.set(calendar_.now(), false);
  }

 private:
  const sim::Calendar& calendar_;
  std::uint64_t capacity_;
  std::uint64_t used_ = 0;
  sim::Gauge fill_;
  sim::StallTimer stall_;
};

}  // namespace nicsim::xpu
