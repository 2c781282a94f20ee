#pragma once

#include "models/iommu/translator.h"
#include "models/pcie/tlp.h"

namespace nicsim::iommu {

struct Config {
  using enum sim::Origin;
  sim::Params params;

  bool is_enabled = params.flag({"enabled", "true", "false|true", assumed, "Software turns DMA translation on"});
  TranslatorConfig translator{params, "64", "8"};
};

/// Translates each TLP that a root complex hands it, and keeps PCIe's rule that nothing passes an earlier
/// write. It reads its tables through the root complex too. Interrupts and completions only keep their place.
class Iommu : public sc_core::sc_module {
 public:
  Iommu(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, const sim::Clock& clock,
        sim::AddressRange interrupt_range);

  sim::Target<pcie::Inbound> in;
  sim::Initiator<pcie::Inbound> out;
  sim::MemoryTarget& registers() { return translator_.registers.socket; }

 private:
  void on_requests(pcie::TlpTrain& requests);
  void read_entry(WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, sim::Time at);
  void forward(pcie::TlpTrain& requests, std::optional<std::uint64_t> page);

  sim::BufferPool& buffers_;
  sim::AddressRange interrupt_range_;
  Translator<pcie::TlpTrain> translator_;
};

}  // namespace nicsim::iommu
