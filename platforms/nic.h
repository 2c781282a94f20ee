#pragma once

#include "models/nic/nic.h"
#include "models/pcie/dma_adapter.h"

namespace nicsim::platforms {

/// A NIC with its PCIe endpoint.
class Nic : public NicCore {
 public:
  Nic(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config, const pcie::Device& device,
      const link::Config& link, unsigned station, firmware::Setup setup = {});

  pcie::DmaAdapter endpoint;

  void inject(const link::Fault& fault) override;
};

}  // namespace nicsim::platforms
