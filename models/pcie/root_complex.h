#pragma once

#include <map>

#include "models/pcie/completer.h"

namespace nicsim::pcie {

/// A root port and the bridge behind it: DMA goes on to `completer.socket`, and the processor's
/// accesses come in at `mmio`.
class RootComplex : public sc_core::sc_module {
 public:
  RootComplex(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
              const sim::Clock& clock);

  Port port;
  Completer completer;
  /// Takes aligned accesses of up to 8 bytes. A write is answered when its TLP has left.
  sim::MemoryTarget mmio;

 private:
  static constexpr std::uint8_t kMmioSource = 1;

  void on_mmio(sim::Payload& payload, sim::Time at);
  void on_received(sim::Time at, Tlp& tlp);
  void on_sent(sim::Train<Tlp> train);

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Cycles latency_;
  sim::Ring<sim::Payload*> writes_;
  std::map<std::uint16_t, sim::Payload*> reads_;
  std::uint16_t next_tag_ = 0;
};

}  // namespace nicsim::pcie
