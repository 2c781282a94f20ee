#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/pcie/port.h"

namespace nicsim::pcie {

/// A store-and-forward switch. A TLP holds its ingress credits until it has left, and a request for
/// one device's BAR from another device turns round here.
class Switch : public sc_core::sc_module {
 public:
  struct Device {
    std::string name;
    DeviceId id;
    sim::AddressRange bar;
  };

  Switch(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
         std::vector<Device> devices);

  Port& upstream() { return *ports_.back(); }
  Port& downstream(std::size_t device) { return *ports_.at(device); }

 private:
  void forward(std::size_t ingress, TlpTrain& train);

  std::vector<Device> devices_;
  sim::Time latency_;
  std::vector<std::unique_ptr<Port>> ports_;
};

}  // namespace nicsim::pcie
