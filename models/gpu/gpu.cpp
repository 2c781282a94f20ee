#include "models/gpu/gpu.h"

namespace nicsim::gpu {

Gpu::Gpu(const sc_core::sc_module_name& name, const sim::Scope& scope, const sim::Scope& bus, const Config& config,
         const pcie::Config& link, sim::AddressRange bar)
    : sc_module(name),
      port(bus, link,
           {.received =
                [this, latency = config.interface_latency()](pcie::TlpTrain& requests) {
                  requests.times.delay(latency);
                  completer_.accept(std::move(requests));
                },
            .sent = [this](const pcie::TlpTrain& completions) { port.release_requests(completions); },
            .lead = config.interface_latency()}),
      memory("memory", scope.child("memory"), config.memory, bar),
      completer_(bus, link, port, config.interface_latency(), 0) {
  completer_.socket.bind(memory.socket);
}

}  // namespace nicsim::gpu
