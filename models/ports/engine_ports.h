#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "proto/transport/qp_context.h"
#include "sim/simulation.h"
#include "sim/socket.h"

// The protocols between the RoCE engine and compute on the NIC, besides the host port for DMA. They are wires within
// one chip: a message is sent from a process and acts at once, and the offload adds the cycles of its clock crossing.

namespace nicsim::ports {

/// Work for the QPs that the host has made, and its completions. The QP must exist, and the sender bounds what it
/// posts. Work that a reset of the QP drops gets no completion.
struct QpWork {
  /// Makes a region that only the sender's own requests name. It has no completion.
  struct Registration {
    proto::Key key{};
    proto::Region region;
  };
  struct Request {
    proto::QpNumber qp{};
    /// A send takes turns with the host's, and is always signalled. From its first receive request until it is reset,
    /// the QP takes none of the host's.
    std::variant<proto::SendWork, proto::ReceiveRequest, Registration> work;
  };
  using Reply = proto::Completion;
};

/// The packets of RPCs, which the responder hands over once each and in order. The transport is at work while it sends
/// a request, so the handler may do nothing to it but give its verdict.
struct Rpcs {
  struct Request {
    enum class Kind : std::uint8_t {
      /// It arrives when it leaves the responder's pipeline, and must be answered at once with a verdict.
      packet,
      /// The rest of the QP's RPC write will never come.
      write_abandoned,
      /// The QP is being reset, and its work will not complete.
      qp_reset,
    };
    Kind kind = Kind::packet;
    proto::QpNumber qp{};
    std::uint64_t slot = 0;
    const proto::Packet* packet = nullptr;
    sim::BufferRef frame{};
    std::uint32_t ticket = 0;
  };
  /// A packet of an RPC write that was taken stays in the receive buffer until this reply gives its ticket back.
  struct Consumed {
    std::uint32_t ticket = 0;
  };
  using Reply = std::variant<proto::RpcVerdict, Consumed>;
};

/// Asks whether an access lies in a region that allows it. An empty segment needs no region.
struct RightsCheck {
  struct Request {
    proto::Segment segment;
    /// Flags of `proto::Access`.
    unsigned access = 0;
    /// The QP by which a peer asks. It must allow the access too, and gives the protection domain, which is 0 without.
    std::optional<proto::QpNumber> caller{};
  };
  struct Reply {
    bool is_allowed = false;
    /// Where the segment begins on the host port.
    sim::VirtualAddress address{};
  };
};

/// Asks for the state of a QP. The reply is empty if there is no such QP.
struct QpQuery {
  struct Status {
    proto::QpState state{};
    bool is_reliable = false;
    /// Changes at each reset of the QP.
    std::uint32_t generation = 0;
  };
  using Request = proto::QpNumber;
  using Reply = std::optional<Status>;
};

/// The initiator of a protocol whose target answers each request before it returns.
template <class Protocol>
class Inquirer {
 public:
  Inquirer(const sim::Scope& scope, sim::Target<Protocol>& target) : scope_(scope) { socket_.bind(target); }

  typename Protocol::Reply ask(typename Protocol::Request request) {
    socket_.send(scope_.now(), std::move(request));
    return answer_;
  }

 private:
  sim::Scope scope_;
  typename Protocol::Reply answer_{};
  sim::Initiator<Protocol> socket_{sc_core::sc_gen_unique_name("inquirer"),
                                   [this](sim::Time /*at*/, const auto& reply) { answer_ = reply; }};
};

}  // namespace nicsim::ports
