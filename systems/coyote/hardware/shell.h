#pragma once

#include "models/nic/offload.h"
#include "models/slot/host_calls.h"
#include "systems/coyote/hardware/mmu.h"
#include "systems/coyote/hardware/mover.h"

namespace nicsim::coyote {

/// A slot behind an MMU of its own.
class Vfpga : public sc_core::sc_module {
 public:
  Vfpga(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, ports::DmaPort& host,
        Crossbar& crossbar, sim::RegisterFile& registers, std::uint32_t base);

  ports::DmaPort port;
  Mmu mmu;
  slot::Slot slot;
  slot::HostCalls calls;

  /// Drops the process, and the calls, streams and packets of its kernel. An empty maker leaves it empty.
  void load(const slot::KernelMaker& make);

 private:
  const std::uint64_t* stops_clock_ = nullptr;
};

/// Coyote's static part. The vFPGAs begin with the kernels of the configuration in turn.
class Shell final : public sc_core::sc_module, public nic::Offload {
 public:
  /// SystemC needs `name` to be an argument, and nobody gives another.
  Shell(const Config& config, nic::Parts& parts, const sc_core::sc_module_name& name = "coyote");

  void reset() override;
  [[nodiscard]] bool is_quiet() const override { return crossbar_.is_idle(); }

 private:
  Mover::Port make_port(const Config& config);

  sim::Scope scope_;
  sim::RegisterFile registers_;
  std::deque<Vfpga> vfpgas_;
  std::vector<slot::NamedKernel> kernels_;
  ports::DmaPort host_;
  Crossbar crossbar_;
  Mover migration_;
  Mover reconfiguration_;
};

}  // namespace nicsim::coyote
