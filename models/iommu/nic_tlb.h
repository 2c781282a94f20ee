#pragma once

#include "models/iommu/translator.h"
#include "models/ports/host_port.h"

namespace nicsim::iommu {

/// Sits in the NIC's host port and turns virtual addresses into bus addresses. It reads its page
/// tables through the same port, so its walks cross PCIe and the IOMMU.
class NicTlb : public sc_core::sc_module {
 public:
  NicTlb(const sc_core::sc_module_name& name, const sim::Scope& scope, const TranslatorConfig& config,
         const sim::Clock& clock);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;
  sim::MemoryTarget& registers() { return translator_.registers.socket; }

 private:
  struct TimedRequest {
    sim::Timetable times;
    ports::HostRequest request;
  };

  void on_request(sim::Time at, ports::HostRequest& request);
  void forward(ports::HostRequest& request, std::optional<std::uint64_t> page, sim::Time at);
  void on_reply(sim::Time at, const ports::HostReply& reply);

  sim::BufferPool& buffers_;
  sim::Clock clock_;
  Translator<TimedRequest> translator_;
};

}  // namespace nicsim::iommu
