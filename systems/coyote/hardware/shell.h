#pragma once

#include "models/slot/host_calls.h"
#include "systems/coyote/hardware/mmu.h"
#include "systems/coyote/hardware/mover.h"

namespace nicsim::coyote {

/// A slot behind an MMU of its own.
class Vfpga : public sc_core::sc_module {
 public:
  Vfpga(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, roce::DmaPort& host,
        Crossbar& crossbar, sim::RegisterFile& registers, std::uint32_t base);

  roce::DmaPort port;
  Mmu mmu;
  slot::Slot slot;
  slot::HostCalls calls;

  /// Drops the process, and the calls, streams and packets of its kernel. An empty maker leaves it empty.
  void load(const slot::KernelMaker& make);

 private:
  const std::uint64_t* stops_clock_ = nullptr;
};

class Shell : public sc_core::sc_module {
 public:
  /// The vFPGAs begin with the kernels in turn.
  Shell(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, unsigned vfpga_count,
        std::vector<slot::KernelMaker> kernels, roce::DmaPort& host);

  sim::RegisterFile registers;
  std::deque<Vfpga> vfpgas;

  void reset();
  [[nodiscard]] bool is_quiet() const { return crossbar_.is_idle(); }

 private:
  Mover::Port make_port(const Config& config);

  sim::Scope scope_;
  std::vector<slot::KernelMaker> kernels_;
  Crossbar crossbar_;
  Mover migration_;
  Mover reconfiguration_;
};

}  // namespace nicsim::coyote
