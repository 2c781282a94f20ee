#pragma once

#include <deque>
#include <optional>

#include "models/ports/dma_port.h"
#include "models/ports/engine_ports.h"
#include "sim/tickets.h"

namespace nicsim::roce {

class Engine;

/// The engine's sockets for compute on the NIC. Each `add_` makes one, which the caller must bind.
class OffloadSockets {
 public:
  explicit OffloadSockets(Engine& engine) : engine_(engine) {}

  /// Requests join the engine's own on its host port. Bind a `ports::DmaPort` to it.
  sim::Target<ports::HostPort>& add_dma();
  /// The engine's front end must be `OnChipQueues`.
  sim::Target<ports::QpWork>& add_work();
  sim::Target<ports::RightsCheck>& add_rights();
  sim::Target<ports::QpQuery>& add_qp_query();
  /// A NIC has at most one of these. Without it, the opcodes of RPCs are unknown.
  sim::Initiator<ports::Rpcs>& add_rpcs();

 private:
  struct DmaInput {
    explicit DmaInput(ports::DmaPort& port);

    sim::Target<ports::HostPort> socket;
    ports::DmaChannel channel;
    /// The tags that the requests in flight came with.
    sim::TicketTable<std::uint64_t> tags;
  };

  Engine& engine_;
  std::deque<DmaInput> dma_;
  std::deque<sim::Target<ports::QpWork>> work_;
  std::deque<sim::Target<ports::RightsCheck>> rights_;
  std::deque<sim::Target<ports::QpQuery>> queries_;
  std::optional<sim::Initiator<ports::Rpcs>> rpcs_;
};

}  // namespace nicsim::roce
