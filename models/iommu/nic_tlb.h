#pragma once

#include "models/iommu/miss_queue.h"
#include "models/iommu/translator.h"
#include "models/ports/host_port.h"

namespace nicsim::iommu {

/// Sits in the NIC's host port and turns virtual addresses into bus addresses. It reads its page
/// tables through the same port, so its walks cross PCIe and the IOMMU.
/// As the ATS cache, it turns bus addresses into physical ones, and asks the IOMMU for them.
class NicTlb : public sc_core::sc_module {
 public:
  NicTlb(const sc_core::sc_module_name& name, const sim::Scope& scope, const TranslatorConfig& config,
         const sim::Clock& clock);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;
  sim::RegisterFile& registers() { return translator_.registers; }
  FaultLog& fault_log() { return translator_.fault_log(); }

  /// If this is set, it is called at each invalidation, once no request is in flight.
  std::function<void()> on_invalidated;
  /// Set this if the NIC's processor serves the misses.
  ports::Attention misses_wait;

  void reset();
  [[nodiscard]] bool is_resetting() const { return translator_.is_resetting(); }

 private:
  struct TimedRequest {
    sim::Timetable times;
    ports::HostRequest request;

    static void* operator new(std::size_t /*size_B*/) { return sim::Recycler<TimedRequest>::take(); }
    static void operator delete(void* request) { sim::Recycler<TimedRequest>::give_back(request); }
  };

  void on_request(sim::Time at, ports::HostRequest& request);
  void forward(ports::HostRequest& request, const Mapping& mapping, sim::Time at);
  void read_entry(WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, sim::Time at);
  void interrupt(const sim::RegisterSpec& address, sim::Time at);
  void end_drain_if_idle();
  void on_reply(sim::Time at, const ports::HostReply& reply);

  sim::Scope scope_;
  sim::Clock clock_;
  ports::Interposer role_;
  std::uint64_t in_flight_ = 0;
  /// The time of the latest reply so far, or of the start of the drain.
  sim::Time quiet_at_{};
  bool is_draining_ = false;
  std::array<std::uint8_t, 4> message_{};
  Translator<TimedRequest> translator_;
  std::optional<MissQueue> misses_;
};

}  // namespace nicsim::iommu
