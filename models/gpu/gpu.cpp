#include "models/gpu/gpu.h"

namespace nicsim::gpu {

Gpu::Gpu(const sc_core::sc_module_name& name, const sim::Scope& scope, const sim::Scope& bus, const Config& config,
         const pcie::Config& link, sim::AddressRange bar)
    : sc_module(name),
      port(bus, link,
           {sim::for_each_message([this](sim::Time at, pcie::Tlp& tlp) { completer_.accept(at, std::move(tlp)); }),
            [this](sim::Train<pcie::Tlp> train) {
              for (const auto& [at, tlp] : train) {
                completer_.on_sent(at, tlp);
              }
              port.flush_credits();
            },
            sim::Clock(config.clock).time_of(config.interface_cycles)}),
      memory("memory", scope.child("memory"), config.memory, bar),
      completer_(bus, link, port, {sim::Clock(config.clock), config.interface_cycles, config.interface_cycles}, 0) {
  completer_.socket.bind(memory.socket);
}

}  // namespace nicsim::gpu
