#pragma once

#include <deque>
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

  Port& upstream() { return ports_.back(); }
  Port& downstream(std::size_t device) { return ports_.at(device); }

 private:
  [[nodiscard]] std::size_t route(const Tlp& tlp) const;
  void on_received(std::uint8_t ingress, sim::Train<Tlp> train);
  void on_sent(sim::Train<Tlp> train);

  std::vector<Device> devices_;
  sim::Time latency_;
  std::deque<Port> ports_;
  std::vector<Port*> port_table_;
};

}  // namespace nicsim::pcie
