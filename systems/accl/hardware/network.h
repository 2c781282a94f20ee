#pragma once

#include <functional>
#include <optional>
#include <string>

#include "models/nic/offload.h"
#include "models/ports/dma_port.h"
#include "models/ports/engine_ports.h"
#include "systems/accl/formats/registers.h"
#include "systems/accl/hardware/config.h"

namespace nicsim::accl {

using proto::accl::Rank;
using proto::accl_registers::Status;
using Rights = ports::Inquirer<ports::RightsCheck>;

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
  virtual void reset() = 0;

  // The engine sets these.
  std::function<void(Rank, sim::BufferRef)> on_message;
  std::function<void(std::uint32_t ticket)> on_delivered;
  /// The engine only notes the failure, so this may be called from anywhere.
  std::function<void(Status, const std::string& cause)> fail;
};

std::unique_ptr<Network> make_roce_network(const sim::Scope& scope, const Config& config, nic::Parts& parts);
std::unique_ptr<Network> make_tcp_network(const sim::Scope& scope, const Config& config, byte_streams::Streams& streams,
                                          ports::DmaPort& port, Rights& rights);

}  // namespace nicsim::accl
