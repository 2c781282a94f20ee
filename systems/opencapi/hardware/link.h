#pragma once

#include "models/attach/host_link.h"
#include "proto/device/address_map.h"
#include "sim/router.h"
#include "sim/tickets.h"
#include "systems/opencapi/hardware/completer.h"
#include "systems/opencapi/hardware/device.h"

namespace nicsim::opencapi {

/// OpenCAPI 3.0 between a NIC and its host. It sends the processor's loads and stores to the device as commands.
class Link final : public attach::HostLink, attach::Clocked {
 public:
  Link(const sc_core::sc_module_name& name, const sim::Scope& node, const Config& config, const attach::Clocks& clocks);

  sim::Target<ports::HostPort>& dma() override { return device_.requester.engine.socket; }
  sim::MemoryInitiator& bar() override { return device_.bar; }
  sim::MemoryTarget& mmio() override { return mmio_.in; }
  sim::MemoryInitiator& memory() override { return completer_.memory; }
  sim::MemoryInitiator& interrupts() override { return completer_.interrupts; }
  void set_in_reset(bool is_in_reset) override { device_.requester.engine.is_in_reset = is_in_reset; }
  void inject(attach::LineErrors errors) override {
    port_.line.inject(errors.for_next_line());
    device_.port.line.inject(errors.for_next_line());
  }

  DeviceMemory& device_memory() { return device_.memory; }

 private:
  void run();
  void send_command(sim::Payload& payload);

  Device device_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  Port port_;
  Completer completer_;
  sim::Router mmio_{"mmio", scope_.calendar(), {proto::address_map::kIommuRegisters, {0, ~std::uint64_t{0}}}};
  sim::MemoryTarget from_processor_{"from_processor", scope_.calendar(), [this](sim::Payload& payload, sim::Time at) {
                                      accesses_.post(clock_.edge_after(at, {1}), &payload);
                                    }};
  sim::Inbox<sim::Payload*> accesses_{process_};
  /// The processor's accesses that await a response, by tag. The cores' write buffers limit them.
  sim::TicketTable<sim::Payload*> sent_;
};

}  // namespace nicsim::opencapi
