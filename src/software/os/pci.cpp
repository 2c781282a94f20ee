#include "software/os/pci.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/error.h"

namespace nicsim::software {

namespace space = proto::config_space;
using space::Bus;

PciDevices::PciDevices(const Machine& machine) : cpu_(machine.cpu) {
  if (machine.has_pcie) {
    scan(Bus::root, false);
  } else {
    functions_.push_back({space::Class::network, 0, Bus::root, proto::address_map::kAttachedBar});
  }
}

const PciFunction& PciDevices::find(space::Class kind, unsigned index) const {
  const auto found = std::ranges::find_if(
      functions_, [&](const PciFunction& function) { return function.kind == kind && function.index == index; });
  if (found == functions_.end()) {
    throw sim::RunError(fmt::format("enumeration found no {}{}", kind == space::Class::gpu ? "gpu" : "nic", index));
  }
  return *found;
}

// NOLINTBEGIN(misc-no-recursion): the tree is at most 64 switches deep

/// A link has only device 0. The ports of the root and of a switch are numbered without gaps.
void PciDevices::scan(Bus bus, bool is_link) {
  for (unsigned device = 0; device < (is_link ? 1 : space::kDevicesOnBus); ++device) {
    const RegisterWindow config = config_of(bus, device);
    if (config.read(space::kIdentity) == space::kAbsent) {
      return;
    }
    if (config.read(space::kHeaderType) >> 16U == 1) {
      set_up_bridge(bus, device, !is_link);
    } else {
      set_up_endpoint(bus);
    }
    config.write(space::kCommand, space::kMemorySpace | space::kBusMaster);
  }
}

void PciDevices::set_up_bridge(Bus bus, unsigned device, bool leads_to_link) {
  const RegisterWindow config = config_of(bus, device);
  const std::uint8_t secondary = ++last_bus_;
  const auto set_buses = [&](unsigned subordinate) {
    config.write(space::kBuses, subordinate << 16U | unsigned{secondary} << 8U | static_cast<unsigned>(bus));
  };
  const std::uint64_t base = next_address_;
  set_buses(0xFE);
  scan(Bus{secondary}, leads_to_link);
  set_buses(last_bus_);
  const std::uint64_t limit = (next_address_ = sim::round_up(next_address_, space::kWindowGrain_B)) - 1;
  config.write(space::kWindow, (limit & 0xFFF0'0000U) | (base >> 16U & 0xFFF0U));
  config.write(space::kWindowBaseHigh, base >> 32U);
  config.write(space::kWindowLimitHigh, limit >> 32U);
}

// NOLINTEND(misc-no-recursion)

void PciDevices::set_up_endpoint(Bus bus) {
  const RegisterWindow config = config_of(bus, 0);
  const auto set_bar = [&](std::uint64_t value) {
    config.write(space::kBarLow, value & space::kAbsent);
    config.write(space::kBarHigh, value >> 32U);
  };
  set_bar(~std::uint64_t{0});
  const std::uint64_t low = config.read(space::kBarLow) & ~std::uint64_t{0xF};
  const std::uint64_t size_B = ~(config.read(space::kBarHigh) << 32U | low) + 1;
  const sim::AddressRange bar{sim::round_up(next_address_, size_B), size_B};
  set_bar(bar.base);
  next_address_ = bar.base + size_B;
  functions_.push_back({static_cast<space::Class>(config.read(space::kClass) >> 16U),
                        static_cast<unsigned>(config.read(space::kSubsystem) >> 16U), bus, bar});
}

}  // namespace nicsim::software
