#pragma once

#include <string>
#include <vector>

#include "models/cmac/config.h"
#include "models/gpu/gpu.h"
#include "models/host/config.h"
#include "models/iommu/iommu.h"
#include "models/link/config.h"
#include "models/pcie/dma_adapter.h"
#include "models/roce/config.h"

namespace nicsim::platforms {

struct NodeConfig {
  sim::Params params;

  host::Config host{params.child("host")};
  iommu::Config iommu{params.child("iommu")};
  pcie::Config pcie{params.child("pcie")};
  gpu::Config gpu{params.child("gpu")};
  roce::Config nic{params.child("nic")};
  iommu::TranslatorConfig tlb{params.child("nic.tlb"), "512", "4"};
  pcie::DmaConfig dma{params.child("nic.dma")};
  cmac::Config cmac{params.child("cmac")};
};

/// A platform with every parameter read and checked, before any of it is built.
class Design {
 public:
  /// Each override is `KEY=VALUE`. Throws an InputError.
  Design(const std::string& name_or_path, const std::vector<std::string>& overrides);
  Design(const Design&) = delete;
  Design& operator=(const Design&) = delete;

  sim::Settings settings;
  std::string name;
  std::string description;
  link::Config link;
  std::vector<NodeConfig> nodes;
};

}  // namespace nicsim::platforms
