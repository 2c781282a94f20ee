#include "models/pcie/switch.h"

#include <algorithm>

namespace nicsim::pcie {

Switch::Switch(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
               std::vector<Device> devices)
    : sc_module(name), devices_(std::move(devices)), latency_(config.switch_latency) {
  for (std::size_t i = 0; i <= devices_.size(); ++i) {
    ports_.push_back(std::make_unique<Port>(
        scope.part("to_" + (i < devices_.size() ? devices_[i].name : "root")), config,
        Port::Owner{.received = [this, i](TlpTrain& train) { forward(i, train); },
                    .sent = [this](const TlpTrain& train) { ports_[train.source]->release(train); },
                    .lead = config.link_latency + latency_,
                    .sources = devices_.size() + 1,
                    .has_infinite_completion_credits = false}));
  }
}

void Switch::forward(std::size_t ingress, TlpTrain& train) {
  const auto claims = [&](const Device& device) {
    return train.kind == TlpKind::completion ? train.requester == device.id : device.bar.contains(train.address.value);
  };
  // What no device claims goes to the last port, upstream.
  Port& egress = *ports_[static_cast<std::size_t>(std::ranges::find_if(devices_, claims) - devices_.begin())];
  train.source = static_cast<std::uint8_t>(ingress);
  train.times.delay(latency_);
  egress.send(std::move(train));
}

}  // namespace nicsim::pcie
