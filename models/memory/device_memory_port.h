#pragma once

#include "models/memory/memory.h"
#include "models/ports/host_port.h"

namespace nicsim::memory {

/// A stage of a NIC's host port. Addresses in `range` go to the device's own DRAM, and all others on to the host.
class DeviceMemoryPort : public sc_core::sc_module {
 public:
  DeviceMemoryPort(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
                   const sim::Clock& clock, sim::AddressRange range);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;
  Memory memory;

  /// While this is set, the core's requests for that DRAM are aborted.
  bool is_in_reset = false;

 protected:
  /// May change a request that goes on to the host.
  virtual void redirect(ports::HostRequest& /*request*/) {}
  /// Takes an access of the host, for a device that shows its DRAM in its BAR. The response goes to `socket`.
  void take_from_host(sim::MemoryTarget& socket, sim::Payload& payload, sim::Time at) {
    requests_.post(clock_.edge_after(at, {1}), {{}, &payload, &socket});
  }
  unsigned debug(sim::Payload& payload) { return to_memory_.debug(payload); }

 private:
  /// A request of the NIC's core, or of the host if `of_host` is set.
  struct Request {
    ports::HostRequest of_core;
    sim::Payload* of_host = nullptr;
    sim::MemoryTarget* host = nullptr;

    [[nodiscard]] int rank() const { return of_host != nullptr ? 1 : 0; }
  };

  void on_request(sim::Time at, ports::HostRequest& request);
  void answer(sim::Payload& payload);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::AddressRange range_;
  sim::MemoryInitiator to_memory_;
  sim::PayloadPool<Request> payloads_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Request> requests_{process_};
  sim::Inbox<sim::Payload*> responses_{process_};
};

}  // namespace nicsim::memory
