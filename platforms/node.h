#pragma once

#include <deque>
#include <map>
#include <optional>

#include "models/host/processor.h"
#include "models/link/fault.h"
#include "models/pcie/root_complex.h"
#include "models/pcie/switch.h"
#include "platforms/nic.h"
#include "software/os/system.h"

namespace nicsim::platforms {

/// A server, and the software that boots on it.
class Node : public sc_core::sc_module {
 public:
  struct Identity {
    unsigned index = 0;
    std::uint64_t seed = 0;
    /// Of the whole platform.
    std::span<const link::Fault> faults;
    /// For each of its NICs. Only nic0 gets the debugger.
    firmware::Setup firmware{};
  };

  /// Throws an InputError for a fault that names a device which is not there.
  Node(const sc_core::sc_module_name& name, const sim::Scope& scope, const NodeConfig& config, const link::Config& link,
       const Identity& identity);

  /// The processor will boot, and then run `program`.
  void load(std::function<void(software::System&)> program, software::Barrier& barrier);

  memory::Memory memory;
  host::Processor processor;
  std::deque<Nic> nics;

 private:
  /// The two ends of the link above a device.
  struct Link {
    pcie::Port* below = nullptr;
    pcie::Port* above = nullptr;
  };

  void build_tree(const sim::Scope& scope, const NodeConfig& config, const link::Config& link,
                  const firmware::Setup& setup);
  void describe_machine(const NodeConfig& config);
  void inject(const link::Fault& fault, const sim::Random& random);

  iommu::Iommu iommu_;
  pcie::RootComplex root_;
  sim::Router mmio_;
  std::deque<gpu::Gpu> gpus_;
  std::deque<pcie::Switch> switches_;
  std::map<std::string, Link> links_;  // by the device's name
  software::Machine machine_;
  std::optional<software::System> system_;
};

}  // namespace nicsim::platforms
