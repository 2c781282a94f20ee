#include "software/driver/driver.h"

#include <fmt/format.h>

#include <algorithm>

#include "proto/device/address_map.h"
#include "software/driver/cmac_driver.h"

namespace nicsim::software {
namespace {

namespace reg = proto::nic_registers;

sim::BusAddress in_bar(sim::AddressRange part) { return {proto::address_map::kNicBar.base + part.base}; }

}  // namespace

Driver::Driver(const Machine& its_machine, MemoryManager& its_memory)
    : machine(its_machine),
      memory(its_memory),
      engine(machine.cpu, in_bar(reg::kEngineRange)),
      page_table_(machine.host_memory, [this] {
        const DmaMemory table = memory.allocate_dma(sim::kPage_B);
        return PageTable::Table{table.location, table.bus.value};
      }) {
  if (engine.read(reg::kIdentity) != reg::kIdentity.reset) {
    throw sim::RunError("the driver found no NIC");
  }
  set_translation_root(machine.cpu, in_bar(reg::kTlbRange), page_table_.root());
  engine.write(reg::kPauseClasses, machine.port.pause_classes);
  engine.write(reg::kPriority, machine.port.priority);
  engine.write(reg::kMsixAddress, proto::address_map::kInterrupts.base);
  engine.write(reg::kMsixControl, 0);
  bring_up_cmac(machine.cpu, {machine.cpu, in_bar(reg::kCmacRange)}, machine.port);
}

std::optional<std::uint32_t> Driver::run(reg::Command command, std::span<const std::uint64_t> arguments) {
  for (unsigned word = 0; word < arguments.size(); ++word) {
    engine.write(reg::argument(word), arguments[word]);
  }
  engine.write(reg::kCommand, static_cast<std::uint64_t>(command));
  const auto result = static_cast<std::uint32_t>(engine.read(reg::kResult));
  return result != reg::kRefused ? std::optional(result) : std::nullopt;
}

void Driver::refuse(reg::Command command) {
  throw sim::RunError(fmt::format("the NIC refused command {}: an argument is out of its range, or a table is full",
                                  static_cast<unsigned>(command)));
}

void Driver::map(const Buffer& buffer) {
  if (!mapped_.insert(&buffer).second) {
    return;
  }
  sim::VirtualAddress page = buffer.address;
  for (const sim::BusAddress target : memory.map_for_dma(buffer)) {
    if (std::ranges::find(machine.unmapped_pages, pages_mapped_++) == machine.unmapped_pages.end()) {
      page_table_.map(page.value, target.value, buffer.page_B);
    }
    page = page + buffer.page_B;
  }
}

// A locally administered MAC address, and IP addresses from the ranges kept for documentation.
PortAddress Driver::address() const {
  const auto host = static_cast<std::uint8_t>(machine.node + 1);
  PortAddress own{{0x02, 0, 0, 0, 0, host}, {{192, 0, 2, host}, false}};
  if (machine.port.uses_ipv6) {
    own.ip = {{0x20, 0x01, 0x0D, 0xB8}, true};
    own.ip.bytes.back() = host;
  }
  return own;
}

proto::Route Driver::route_to(const PortAddress& destination) const {
  const PortAddress own = address();
  const PortSettings& port = machine.port;
  proto::Route route;
  route.destination_mac = destination.mac;
  route.source_mac = own.mac;
  route.destination_ip = destination.ip;
  route.source_ip = own.ip;
  // Switches take the priority from the top of the DSCP. Priority 3 gives the customary DSCP 26, with ECT(0).
  route.traffic_class = static_cast<std::uint8_t>(port.priority << 5U | 0x0AU);
  if (port.vlan != 0) {
    route.vlan_tag = static_cast<std::uint16_t>(port.priority << 13U | port.vlan);
  }
  return route;
}

}  // namespace nicsim::software
