#pragma once

#include "models/iommu/translator.h"
#include "sim/memory_socket.h"

namespace nicsim::iommu {

struct Config {
  using enum sim::Origin;
  sim::Params params;

  bool is_enabled = params.flag({"enabled", "true", "false|true", assumed, "Software turns DMA translation on"});
  TranslatorConfig translator{params, "64", "8"};
};

/// Sits between the root complex and memory, and keeps PCIe's rule that nothing passes an earlier write.
/// Writes to the interrupt range are not translated, and leave by a socket of their own.
class Iommu : public sc_core::sc_module {
 public:
  Iommu(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, const sim::Clock& clock,
        sim::AddressRange interrupt_range);

  sim::MemoryTarget in;
  sim::MemoryInitiator memory;
  sim::MemoryInitiator interrupts;
  sim::MemoryTarget& registers() { return translator_.registers.socket; }

 private:
  void end_of_elaboration() override;
  void on_request(sim::Payload& payload, sim::Time at);
  void forward(sim::Payload& payload, std::optional<std::uint64_t> address, sim::Time at);
  void on_response(sim::Payload& payload, sim::Time at);

  sim::AddressRange interrupt_range_;
  sim::PayloadPool<WalkerId> entry_reads_;
  std::vector<const sim::Payload*> open_entry_reads_;
  sim::Time writes_done_at_{};
  Translator<sim::Payload*> translator_;
};

}  // namespace nicsim::iommu
