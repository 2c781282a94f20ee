#include "platforms/nic.h"

#include "systems/ernic/formats/registers.h"

namespace nicsim::platforms {

Nic::Nic(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config,
         const pcie::Device& device, const link::Config& link, unsigned station, firmware::Setup setup)
    : NicCore(name, node, config, device, link, station, std::move(setup)),
      endpoint("endpoint", scope_, node.child("pcie").part(device.name), device.link, config.dma,
               {sim::Clock(config.nic.clock), config.nic.width_B()},
               {proto::config_space::Class::network, device.index,
                config.model == NicModel::ernic ? proto::ernic::kBar_B : proto::nic_registers::kBar_B}) {
  endpoint.await_enumeration();
  endpoint.completer.socket.bind(bar());
  dma().bind(endpoint.host);
  on_reset = [this](bool is_in_reset) { endpoint.is_in_reset = is_in_reset; };
}

void Nic::inject(const link::Fault& fault) {
  if (fault.action == link::Fault::Action::pcie_lose) {
    endpoint.reads.lose(fault.number, fault.firings);
  } else if (fault.action == link::Fault::Action::pcie_abort) {
    endpoint.reads.abort(fault.number, fault.firings);
  } else {
    NicCore::inject(fault);
  }
}

}  // namespace nicsim::platforms
