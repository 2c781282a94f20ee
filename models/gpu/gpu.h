#pragma once

#include "models/memory/memory.h"
#include "models/pcie/completer.h"

namespace nicsim::gpu {

struct Config {
  using enum sim::Origin;
  sim::Params params;

  bool is_enabled = params.flag({"enabled", "true", "false|true", assumed,
                                 "A GPU shares a PCIe switch with the NIC. Without one, the NIC is on a root port"});
  std::uint32_t page_B = params.size(
      {"page_size", "64KiB", "64KiB|2MiB", measured, "Pages of GPU memory; gdrcopy reports 64 KiB on a V100"});
  sim::Frequency clock =
      params.frequency({"clock", "1GHz", "10MHz..10GHz", assumed, "Clock of the GPU's bus interface"});
  sim::Cycles interface_cycles = params.cycles(
      {"interface_cycles", "60", "1..100000", assumed, "Between the link and the GPU's memory system, each way"});
  memory::Config memory{params.child("memory"), "250ns", "12000Gbps"};

  [[nodiscard]] sim::Time interface_latency() const { return sim::Clock(clock).time_of(interface_cycles); }
};

/// A PCIe endpoint whose BAR shows its memory.
class Gpu : public sc_core::sc_module {
 public:
  /// `bus` names the resources of its link.
  Gpu(const sc_core::sc_module_name& name, const sim::Scope& scope, const sim::Scope& bus, const Config& config,
      const pcie::Config& link, sim::AddressRange bar);

  pcie::Port port;
  memory::Memory memory;

 private:
  pcie::Completer completer_;
};

}  // namespace nicsim::gpu
