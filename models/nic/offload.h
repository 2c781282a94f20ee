#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "models/ports/ethernet_ports.h"
#include "models/ports/host_port.h"
#include "config/params.h"
#include "sim/register_file.h"

// Compute on the NIC: how a system of it joins a NIC.

namespace nicsim::roce {
class Engine;
class OnChipQueues;
}  // namespace nicsim::roce
namespace nicsim::link {
struct Config;
}

namespace nicsim::software {
struct NicInfo;
}

namespace nicsim::platforms {

struct NodeConfig;

/// One system on one NIC.
class Offload {
 public:
  virtual ~Offload() = default;

  /// The NIC is being reset. The DMA that is under way still gets its replies.
  virtual void reset() = 0;
  /// For DMA that does not pass the engine's port: none is under way.
  [[nodiscard]] virtual bool is_quiet() const { return true; }
  /// Adds to what the driver is told of the NIC.
  virtual void describe(software::NicInfo& /*info*/) {}
};

/// What a system is wired to.
struct NicParts {
  struct Stage {
    sim::Target<ports::HostPort>* core;
    sim::Initiator<ports::HostPort>* bus;
  };

  /// Of the NIC.
  sim::Scope scope;
  const NodeConfig& config;
  const link::Config& link;
  /// 16 times its node, plus its number there.
  unsigned station;
  roce::Engine& engine;
  roce::OnChipQueues& queues;
  std::function<void(const char* name, sim::AddressRange, sim::RegisterFile&)> add_to_bar;

  /// Blocks to put in the host port, which begins at the engine.
  std::vector<Stage> before_tlb{}, after_tlb{};
  /// What the MAC will be bound to. A system that steps in between binds these, and leaves its own.
  sim::Initiator<ports::TransmitStream>* mac_tx = nullptr;
  sim::Target<ports::ReceiveStream>* mac_rx = nullptr;
  sim::Initiator<ports::PauseSignals>* pause = nullptr;

  std::vector<std::unique_ptr<Offload>> built{};

  /// One that has been built before, or null.
  template <class System>
  [[nodiscard]] System* find() const {
    for (const auto& offload : built) {
      if (auto* found = dynamic_cast<System*>(offload.get())) {
        return found;
      }
    }
    return nullptr;
  }
};

/// The parameters of one system on one node.
class OffloadConfig {
 public:
  virtual ~OffloadConfig() = default;

  /// Throws an InputError if it does not fit the rest of the node.
  virtual void check(const NodeConfig& /*node*/, const link::Config& /*link*/) const {}
  /// The files that a run's results depend on.
  [[nodiscard]] virtual std::vector<std::string> files() const { return {}; }
  /// Called while the NIC's module is being constructed.
  [[nodiscard]] virtual std::unique_ptr<Offload> build(NicParts& parts) const = 0;
};

/// The systems that a node has switched on, in the order in which they are built.
class OffloadConfigs {
 public:
  explicit OffloadConfigs(const sim::Params& node);

  std::vector<std::unique_ptr<OffloadConfig>> all;

  /// Null if it is off.
  template <class Config>
  [[nodiscard]] const Config* find() const {
    for (const auto& config : all) {
      if (const auto* found = dynamic_cast<const Config*>(config.get())) {
        return found;
      }
    }
    return nullptr;
  }
};

}  // namespace nicsim::platforms
