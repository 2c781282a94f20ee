#pragma once

#include <functional>
#include <optional>
#include <string>

#include "models/ports/engine_ports.h"
#include "systems/accl/formats/plan.h"
#include "systems/accl/formats/registers.h"

namespace nicsim::accl {

using proto::accl::Rank;
using proto::accl_registers::Status;
using Rights = ports::Inquirer<ports::RightsCheck>;

/// The handler only notes the failure, so it may be called from anywhere.
using FailureHandler = std::function<void(Status, const std::string& cause)>;

/// A reliable transport, which keeps the order of all that goes to one peer.
class Network {
 public:
  /// A ticket comes back through `on_delivered` once the bytes need not be kept.
  using Ticket = std::optional<std::uint32_t>;

  virtual ~Network() = default;

  [[nodiscard]] virtual bool is_tcp() const = 0;
  virtual void join(Rank own) = 0;
  /// `handle` is as in the register PEER.
  virtual void open(Rank peer, std::uint32_t handle) = 0;
  [[nodiscard]] virtual std::uint32_t connected() const = 0;
  /// The messages and chunks that it may still have to send.
  [[nodiscard]] virtual std::uint32_t unfinished() const = 0;

  /// Sends a header, with the payload of an eager message behind it.
  virtual void send(Rank peer, sim::BufferRef message, Ticket ticket) = 0;
  /// Puts the next chunk in the peer's memory, before any later message arrives. `target` is the whole segment.
  virtual void write(Rank peer, const proto::Segment& target, std::uint32_t offset_B, sim::BufferRef chunk,
                     Ticket ticket) = 0;
  /// Is called when the NIC is reset.
  virtual void reset() = 0;

  // The engine sets these.
  std::function<void(Rank, sim::BufferRef)> on_message;
  std::function<void(std::uint32_t ticket)> on_delivered;
  FailureHandler fail;
};

}  // namespace nicsim::accl
