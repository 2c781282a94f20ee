#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/host/processor.h"
#include "platforms/builder/pcie_tree.h"
#include "software/os/system.h"

namespace nicsim::platforms {

/// A server, and the software that boots on it.
class Node : public sc_core::sc_module {
 public:
  /// `firmware` is for each of its NICs. Only nic0 gets the debugger.
  Node(const sc_core::sc_module_name& name, const sim::Scope& scope, const NodeConfig& config, const link::Config& link,
       const firmware::Setup& firmware);

  /// The processor will boot, and then run `program`.
  void load(std::function<void(software::System&)> program, software::Barrier& barrier) {
    processor.load([this, program = std::move(program), &barrier] { program(system_.emplace(machine_, barrier)); });
  }

  memory::Memory memory;
  host::Processor processor;
  std::vector<nic::Nic*> nics;

 private:
  void attach_nic(const NodeConfig& config, const link::Config& link, const firmware::Setup& setup);

  software::Machine machine_;
  /// It has the tree, or the other two.
  std::optional<PcieTree> tree_;
  std::optional<nic::Nic> attached_nic_;
  std::unique_ptr<attach::HostLink> host_link_;
  std::optional<software::System> system_;
};

}  // namespace nicsim::platforms
