#pragma once

#include "config/node_name.h"
#include "models/nic/nic.h"
#include "models/pcie/dma_adapter.h"
#include "platforms/builder/design.h"

namespace nicsim::platforms {

using nic::port_settings;
using sim::numbered;

/// A NIC with its PCIe endpoint. If it needs firmware and `setup` has none, it runs the shipped one.
class Nic : public nic::Nic {
 public:
  Nic(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config, const pcie::Device& device,
      const link::Config& link, unsigned station, firmware::Setup setup = {});

  pcie::DmaAdapter endpoint;
};

}  // namespace nicsim::platforms
