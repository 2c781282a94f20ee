#include "models/pcie/switch.h"

namespace nicsim::pcie {

Switch::Switch(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
               std::vector<Device> devices)
    : sc_module(name), devices_(std::move(devices)), latency_(config.switch_latency) {
  for (std::size_t i = 0; i <= devices_.size(); ++i) {
    port_table_.push_back(&ports_.emplace_back(
        scope.part("to_" + (i < devices_.size() ? devices_[i].name : "root")), config,
        Port::Owner{[this, i](sim::Train<Tlp> train) { on_received(static_cast<std::uint8_t>(i), train); },
                    [this](sim::Train<Tlp> train) { on_sent(train); }, config.link_latency + latency_, false}));
  }
}

std::size_t Switch::route(const Tlp& tlp) const {
  std::size_t port = 0;
  for (const Device& device : devices_) {
    if (tlp.kind == TlpKind::completion ? tlp.requester == device.id : device.bar.contains(tlp.address.value)) {
      break;
    }
    ++port;
  }
  return port;
}

void Switch::on_received(std::uint8_t ingress, sim::Train<Tlp> train) {
  for (auto& [at, tlp] : train) {
    tlp.source = ingress;
    port_table_[route(tlp)]->send(at + latency_, std::move(tlp));
  }
}

void Switch::on_sent(sim::Train<Tlp> train) {
  Port* ingress = port_table_[train.front().value.source];
  for (const auto& [at, tlp] : train) {
    if (port_table_[tlp.source] != ingress) {
      ingress->flush_credits();
      ingress = port_table_[tlp.source];
    }
    ingress->release(tlp.credit_class(), tlp.credits(), at);
  }
  ingress->flush_credits();
}

}  // namespace nicsim::pcie
