#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "models/ports/host_port.h"
#include "sim/simulation.h"

namespace nicsim::ports {

/// A block's host port, which its stages share. It hands each reply to the `DmaChannel` that made the request.
class DmaPort {
 public:
  /// Gets the ticket of the request, and the reply for one of its parts.
  using ReplyHandler = std::function<void(std::uint32_t, const HostReply&)>;

  explicit DmaPort(const sim::Scope& scope);
  /// A branch of another DmaPort, bound to a socket of that one. Its replies have waited there, and are handled at
  /// once.
  DmaPort(const sim::Scope& scope, sim::Target<HostPort>& trunk);

  sim::Initiator<HostPort> socket;

  [[nodiscard]] bool is_idle() const { return in_flight_ == 0; }
  [[nodiscard]] sim::Time now() const { return scope_.now(); }

 private:
  friend class DmaChannel;

  void dispatch(const HostReply& reply) {
    --in_flight_;
    handlers_[reply.tag >> 32U](static_cast<std::uint32_t>(reply.tag), reply);
  }
  void run();

  sim::Scope scope_;
  std::vector<ReplyHandler> handlers_;
  std::uint64_t in_flight_ = 0;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<HostReply> replies_{process_};
};

/// One stage's use of the host port.
class DmaChannel {
 public:
  DmaChannel(DmaPort& port, DmaPort::ReplyHandler on_reply);

  /// Cuts the request at page edges, and returns the number of parts, each of which gets a reply.
  unsigned submit(sim::Time at, std::uint32_t ticket, const HostRequest& request);

  /// Reads or writes all of `bytes`, in no order with other requests.
  unsigned transfer(sim::Time at, std::uint32_t ticket, HostOperation operation, HostAddress address,
                    const sim::BufferRef& bytes, sim::Trace trace = {}) {
    return submit(at, ticket, {address, bytes->bytes(), bytes, 0, trace, operation, Ordering::relaxed});
  }
  unsigned read(sim::Time at, std::uint32_t ticket, HostAddress address, const sim::BufferRef& into,
                sim::Trace trace = {}) {
    return transfer(at, ticket, HostOperation::read, address, into, trace);
  }
  unsigned write(sim::Time at, std::uint32_t ticket, HostAddress address, const sim::BufferRef& bytes) {
    return transfer(at, ticket, HostOperation::write, address, bytes);
  }

  /// A write or an interrupt of a few bytes, which are copied.
  void post(sim::Time at, std::uint32_t ticket, HostOperation operation, sim::BusAddress address,
            std::span<const std::uint8_t> bytes, sim::SpanId span = sim::SpanId::none, Stream stream = Stream::none,
            Ordering ordering = Ordering::behind_writes);

 private:
  DmaPort& port_;
  std::uint64_t number_;
};

/// Says which address a DMA could not reach, and why.
std::string describe_failure(const HostReply& reply);

/// Ends the run if a DMA to a ring or a context has failed. The driver has mapped those, so there is nobody to tell.
void require_success(const sim::Scope& scope, const HostReply& reply);

}  // namespace nicsim::ports
