#pragma once

#include "models/attach/host_link.h"
#include "models/memory/memory.h"
#include "sim/router.h"
#include "systems/eci/hardware/cpu_cache.h"
#include "systems/eci/hardware/cpu_home.h"
#include "systems/eci/hardware/directory.h"
#include "systems/eci/hardware/doorbells.h"
#include "systems/eci/hardware/held_completions.h"
#include "systems/eci/hardware/io_bridge.h"
#include "systems/eci/hardware/requester.h"

namespace nicsim::eci {

/// Enzian's coherent link between a CPU and an FPGA that holds the NIC, with all that stands at its two ends.
class Link final : public attach::HostLink {
 public:
  /// The table must have passed the search, and `config` must outlive the link.
  Link(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
       const proto::eci::Table& table, const attach::Clocks& clocks);

  sim::Target<ports::HostPort>& dma() override { return requester_.engine.socket; }
  sim::MemoryInitiator& bar() override { return bar_.out.front(); }
  sim::MemoryTarget& mmio() override { return io_.mmio; }
  sim::MemoryInitiator& memory() override { return cpu_home_.memory; }
  sim::MemoryInitiator& interrupts() override { return cpu_home_.interrupts; }
  void set_in_reset(bool is_in_reset) override { requester_.engine.is_in_reset = is_in_reset; }
  /// `errors.number` counts the blocks of each link on its own.
  void inject(attach::LineErrors errors) override {
    cpu_.inject(errors);
    fpga_.inject(errors);
  }

  /// Takes the cores' accesses to the FPGA's addresses.
  sim::Target<ports::CachePort>& cache() { return cache_.cores; }
  /// Makes the port of one more application on the FPGA. Call this inside a module.
  sim::Target<LocalPort>& add_application() { return directory_.applications.add(); }
  /// The FPGA's memory, by offsets into `kFpgaMemory`. Only a line that has been cleaned has its newest bytes here.
  sim::Storage& fpga_storage() { return fpga_memory_.storage; }

 private:
  void receive_at_cpu(MessageRef message);
  void receive_at_fpga(MessageRef message);

  Port cpu_, fpga_;
  CpuCache cache_;
  CpuHome cpu_home_;
  IoBridge io_;
  Requester requester_;
  Directory directory_;
  Doorbells doorbells_;
  HeldCompletions completions_;
  memory::Memory fpga_memory_;
  sim::Router behind_directory_;
  sim::Router bar_;
};

}  // namespace nicsim::eci
