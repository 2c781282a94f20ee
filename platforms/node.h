#pragma once

#include <memory>
#include <optional>

#include "models/cmac/cmac.h"
#include "models/host/processor.h"
#include "models/iommu/nic_tlb.h"
#include "models/pcie/root_complex.h"
#include "models/pcie/switch.h"
#include "models/roce/engine.h"
#include "platforms/design.h"
#include "sim/router.h"
#include "software/host.h"

namespace nicsim::platforms {

/// The NIC: the RoCE engine between its TLB and PCIe endpoint on one side and the CMAC on the other.
class Nic : public sc_core::sc_module {
 public:
  Nic(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config, const link::Config& link);

  pcie::DmaAdapter endpoint;
  iommu::NicTlb tlb;
  roce::Engine engine;
  cmac::Cmac mac;

 private:
  sim::Router bar_;
};

/// A server, and the software that boots on it.
class Node : public sc_core::sc_module {
 public:
  struct Identity {
    unsigned index = 0;
    std::uint64_t seed = 0;
    std::vector<std::uint64_t> unmapped_pages;
  };

  Node(const sc_core::sc_module_name& name, const sim::Scope& scope, const NodeConfig& config, const link::Config& link,
       Identity identity);

  /// The processor will boot, bring the NIC up and then run `program`.
  void load(const software::Program& program, software::Barrier& barrier);

  memory::Memory memory;
  host::Processor processor;
  Nic nic;

 private:
  iommu::Iommu iommu_;
  pcie::RootComplex root_;
  sim::Router mmio_;
  std::unique_ptr<gpu::Gpu> gpu_;
  std::unique_ptr<pcie::Switch> switch_;

  software::Machine machine_;
  std::optional<software::MemoryManager> memory_manager_;
  std::optional<software::Driver> driver_;
  std::optional<verbs::Device> device_;
  std::optional<software::Host> host_;
};

}  // namespace nicsim::platforms
