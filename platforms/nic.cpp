#include "platforms/nic.h"

#include "platforms/builder/shipped.h"

namespace nicsim::platforms {
namespace {

firmware::Setup with_needed_firmware(const nic::Config& config, firmware::Setup setup) {
  if (!setup.image && config.needs_firmware()) {
    setup.image = shipped_firmware();
  }
  return setup;
}

}  // namespace

Nic::Nic(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config,
         const pcie::Device& device, const link::Config& link, unsigned station, firmware::Setup setup)
    : nic::Nic(name, node, config.nic, link, {device.index, station, config.is_translated(device)},
               with_needed_firmware(config.nic, std::move(setup))),
      endpoint("endpoint", scope_, node.child("pcie").part(device.name), device.link, config.nic.dma,
               {sim::Clock(config.nic.clock), config.nic.width_B()},
               {proto::config_space::Class::network, device.index, config.nic.front_end.bar_B}) {
  endpoint.await_enumeration();
  endpoint.completer.socket.bind(bar());
  dma().bind(endpoint.host);
  on_reset = [this](bool is_in_reset) { endpoint.is_in_reset = is_in_reset; };
}

}  // namespace nicsim::platforms
