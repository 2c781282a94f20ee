#pragma once

#include "models/ernic/config.h"
#include "models/memory/memory.h"
#include "models/ports/host_port.h"
#include "sim/register_file.h"

namespace nicsim::ernic {

/// The crossbar between an ERNIC and its memories. Addresses of card memory go to the card's DRAM, which the host
/// reaches through the BAR too. All others go on to the host, through a window if theirs is on.
class MemoryPort : public sc_core::sc_module {
 public:
  MemoryPort(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
             const sim::Clock& clock);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;
  sim::RegisterFile windows;
  sim::MemoryTarget from_host;
  memory::Memory memory;

  /// While this is set, the core's requests for card memory are aborted.
  bool is_in_reset = false;

 private:
  /// One of the core's, or else one of the host's.
  struct Request {
    ports::HostRequest of_core;
    sim::Payload* of_host = nullptr;

    [[nodiscard]] int rank() const { return of_host != nullptr ? 1 : 0; }
  };

  void on_request(sim::Time at, ports::HostRequest& request);
  void answer(sim::Payload& payload);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::MemoryInitiator to_memory_;
  sim::PayloadPool<Request> payloads_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Request> requests_{process_};
  sim::Inbox<sim::Payload*> responses_{process_};
};

}  // namespace nicsim::ernic
