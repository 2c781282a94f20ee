#pragma once

#include "sim/memory_socket.h"
#include "systems/eci/hardware/port.h"

namespace nicsim::eci {

/// The CPU as the home of host memory. It carries out the FPGA's uncached requests, and takes its interrupts.
class CpuHome {
 public:
  /// Construct it inside a module.
  CpuHome(const sim::Scope& scope, const Config& config, const sim::Clock& clock, Port& port);

  sim::MemoryInitiator memory;
  sim::MemoryInitiator interrupts;

  void receive(MessageRef request);

 private:
  void on_response(sim::Payload& payload, sim::Time at);

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Cycles cycles_;
  Port& port_;
  sim::PayloadPool<MessageRef> accesses_;
  sim::Counter reads_ = scope_.counter("uncached_reads", "requests", "Reads of host memory, of up to a line");
  sim::Counter writes_ = scope_.counter("uncached_writes", "requests", "Writes of host memory, of up to a line");
  sim::Counter partial_writes_ = scope_.counter("partial_writes", "requests", "Writes that needed byte enables");
  sim::Counter atomics_ = scope_.counter("atomics", "requests", "Atomics on host memory");
  sim::Counter interrupt_count_ = scope_.counter("interrupts", "messages", "Interrupts from the FPGA");
};

}  // namespace nicsim::eci
