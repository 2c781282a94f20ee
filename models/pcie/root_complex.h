#pragma once

#include <map>

#include "models/pcie/completer.h"

namespace nicsim::pcie {

/// A root port and the bridge behind it. A device's TLPs go out to the IOMMU and come back, in order.
/// Requests then go on to memory, and interrupts and completions to the processor.
class RootComplex : public sc_core::sc_module {
 public:
  RootComplex(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
              const sim::Clock& clock, sim::AddressRange interrupt_range);

  Port port;
  /// Bind one to the other for a machine with no IOMMU.
  sim::Initiator<Inbound> to_iommu;
  sim::Target<Inbound> from_iommu;
  sim::MemoryInitiator& memory() { return completer_.socket; }
  sim::MemoryInitiator interrupts;
  /// Takes the processor's aligned accesses of up to 8 bytes. A write is answered when its TLP has left.
  sim::MemoryTarget mmio;

 private:
  static constexpr std::uint8_t kMmioSource = 1;

  void on_mmio(sim::Payload& payload, sim::Time at);
  void on_received(TlpTrain& train);
  void on_translated(TlpTrain& train);
  void on_sent(const TlpTrain& train);

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Time latency_;
  sim::AddressRange interrupt_range_;
  Completer completer_;
  sim::Ring<sim::Payload*> writes_;
  std::map<std::uint16_t, sim::Payload*> reads_;
  std::uint16_t next_tag_ = 0;
};

}  // namespace nicsim::pcie
