#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "config/params.h"
#include "models/ports/byte_streams.h"
#include "models/ports/ethernet_ports.h"
#include "models/ports/host_port.h"
#include "models/roce/offload_sockets.h"
#include "sim/clock.h"
#include "sim/register_file.h"

// Compute on the NIC: how an offload joins a NIC.

namespace nicsim::link {
struct Config;
}
namespace nicsim::software {
struct NicInfo;
}

namespace nicsim::nic {

/// One offload on one NIC.
class Offload {
 public:
  virtual ~Offload() = default;

  /// The NIC is being reset. The DMA that is under way still gets its replies.
  virtual void reset() = 0;
  /// False while it has DMA under way that does not pass the engine's port.
  [[nodiscard]] virtual bool is_quiet() const { return true; }
  /// Adds to what the driver is told of the NIC.
  virtual void describe(software::NicInfo& /*info*/) {}
};

/// A block in the path from the engine to the host link.
struct HostPortStage {
  sim::Target<ports::HostPort>* core;
  sim::Initiator<ports::HostPort>* bus;
};

using AddToBar = std::function<void(const char* name, sim::AddressRange, sim::RegisterFile&)>;

/// The parts of a NIC that an offload can be wired to.
struct Parts {
  /// The NIC's own scope.
  sim::Scope scope;
  /// The clock of the NIC's core, and the cycles that a signal takes to enter its domain.
  sim::Clock clock;
  sim::Cycles sync_cycles;
  const link::Config& link;
  roce::OffloadSockets& engine;
  AddToBar add_to_bar;

  /// Blocks to put in the host port, which begins at the engine.
  std::vector<HostPortStage> before_tlb{}, after_tlb{};
  /// The sockets that the MAC will be bound to. An offload that steps in before the MAC binds these, and leaves its
  /// own.
  sim::Initiator<ports::TransmitStream>* mac_tx = nullptr;
  sim::Target<ports::ReceiveStream>* mac_rx = nullptr;
  sim::Initiator<ports::PauseSignals>* pause = nullptr;
  /// An offload that is an engine of byte streams leaves itself here, for those that are built after it.
  byte_streams::Streams* streams = nullptr;

  std::vector<std::unique_ptr<Offload>> built{};

  /// The offload of that type that has been built before, or null.
  template <class Wanted>
  [[nodiscard]] Wanted* find() const {
    for (const auto& offload : built) {
      if (auto* found = dynamic_cast<Wanted*>(offload.get())) {
        return found;
      }
    }
    return nullptr;
  }
};

/// The parameters of one offload on one node.
class OffloadConfig {
 public:
  virtual ~OffloadConfig() = default;

  /// Throws an InputError if they do not fit together, or do not fit the link.
  virtual void check(const link::Config& /*link*/) const {}
  /// Called while the NIC's module is being constructed.
  [[nodiscard]] virtual std::unique_ptr<Offload> build(Parts& parts) const = 0;
};

/// A part of a system: an offload that a node can switch on.
struct OffloadKind {
  /// Makes the configuration with `Params::keep`. It gives null if the node has the offload switched off, and then
  /// reads no key but that switch.
  std::function<const OffloadConfig*(const sim::Params& node)> read;
  /// The workloads of other systems are not blamed on its resources. Registration fills this in, unless it is given.
  std::string_view system{};
};

}  // namespace nicsim::nic
