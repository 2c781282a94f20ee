#pragma once

#include <vector>

#include "proto/device/address_map.h"
#include "proto/device/config_space.h"
#include "software/driver/register_window.h"
#include "software/machine.h"

namespace nicsim::software {

struct PciFunction {
  proto::config_space::Class kind{};
  /// The N of nicN or gpuN.
  unsigned index = 0;
  proto::config_space::Bus bus{};
  sim::AddressRange bar;
};

/// The endpoints of a node. The constructor numbers the buses, places the BARs and opens the bridges' windows.
class PciDevices {
 public:
  explicit PciDevices(const Machine& machine);

  /// Throws a RunError if there is none.
  [[nodiscard]] const PciFunction& find(proto::config_space::Class kind, unsigned index) const;

 private:
  [[nodiscard]] RegisterWindow config_of(proto::config_space::Bus bus, unsigned device) const {
    return {cpu_, {proto::address_map::kConfigWindow.base + address_of(bus, device)}};
  }
  void scan(proto::config_space::Bus bus, bool is_link);
  void set_up_bridge(proto::config_space::Bus bus, unsigned device, bool leads_to_link);
  void set_up_endpoint(proto::config_space::Bus bus);

  Cpu& cpu_;
  std::vector<PciFunction> functions_;
  std::uint8_t last_bus_ = 0;
  std::uint64_t next_address_ = proto::address_map::kBarSpace.base;
};

}  // namespace nicsim::software
