#include "software/driver/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "proto/device/address_map.h"
#include "proto/device/cmac_registers.h"
#include "proto/device/control_registers.h"
#include "software/driver/cmac_driver.h"
#include "software/driver/nic_pages.h"

namespace nicsim::software {
namespace {

namespace reg = proto::nic_registers;
namespace control_reg = proto::control_registers;

std::optional<std::uint32_t> unless_refused(std::uint64_t result) {
  return result != reg::kRefused ? std::optional(static_cast<std::uint32_t>(result)) : std::nullopt;
}

}  // namespace

Driver::Driver(const Machine& its_machine, MemoryManager& its_memory, DmaMapper& its_dma, const PciFunction& function)
    : machine(its_machine),
      memory(its_memory),
      dma(its_dma),
      nic(function.index),
      bar{function.bar.base},
      engine(machine.cpu, bar + reg::kEngineRange.base),
      control(machine.cpu, bar + reg::kControlRange.base) {
  if (info().has_firmware) {
    await_ready(control);
  }
  if (info().make_pages) {
    pages = info().make_pages(*this);
  } else if (info().limits.has_page_table) {
    pages = std::make_unique<NicPages>(machine, dma, nic, bar);
  }
  open(info().has_firmware);
}

void await_ready(const RegisterWindow& control) {
  auto state = control_reg::State::resetting;
  if (!control.await([&] {
        return (state = static_cast<control_reg::State>(control.read(control_reg::kState))) >=
               control_reg::State::ready;
      })) {
    throw sim::RunError("the driver waited 1 s for the NIC to set CONTROL_STATE to ready");
  }
  if (state == control_reg::State::failed) {
    const std::uint64_t failure = control.read(control_reg::kFailure);
    throw sim::RunError(
        fmt::format("the firmware has failed with CONTROL_FAILURE {}: {}", failure,
                    describe(static_cast<control_reg::Failure>(std::min<std::uint64_t>(failure, 0xFF)))));
  }
}

void Driver::reopen() {
  await_ready(control);
  ++epoch_;
  if (info().uses_ats) {
    dma.ats_cache(nic).enable(0);
  }
  open(info().has_firmware || cmac_.read(proto::cmac_registers::kTxConfig) == proto::cmac_registers::kEnable);
}

void Driver::open(bool has_link) {
  if (pages) {
    pages->enable();
  }
  if (engine.read(reg::kIdentity) != reg::kIdentity.reset) {
    throw sim::RunError("the driver found no NIC");
  }
  push_B_ = engine.read(reg::kPushSize);
  engine.write(reg::kPauseClasses, machine.port.pause_classes);
  engine.write(reg::kPriority, machine.port.priority);
  engine.write(reg::kMsixAddress, address_of(proto::address_map::Vector::events, nic));
  engine.write(reg::kMsixControl, 0);
  if (!has_link) {
    bring_up_cmac(cmac_, machine.port);
  }
}

std::optional<std::uint32_t> Driver::ask_firmware(std::uint8_t command, std::span<const std::uint64_t> arguments) {
  if (arguments.size() > reg::kArgumentWords) {
    throw sim::RunError(fmt::format("the mailbox holds {} arguments", reg::kArgumentWords));
  }
  for (unsigned word = 0; word < arguments.size(); ++word) {
    control.write(control_reg::mailbox_argument(word), arguments[word]);
  }
  control.write(control_reg::kMailboxCommand, arguments.size() << 8U | command);
  if (!control.await([this] { return control.read(control_reg::kMailboxBusy) == 0; })) {
    throw sim::RunError(fmt::format("the driver waited 1 s for the firmware to answer command {}", command));
  }
  return unless_refused(control.read(control_reg::kMailboxResult));
}

std::optional<std::uint32_t> Driver::run(reg::Command command, std::span<const std::uint64_t> arguments) {
  const std::scoped_lock lock(command_mutex_);
  if (info().has_firmware) {
    return ask_firmware(static_cast<std::uint8_t>(command), arguments);
  }
  for (unsigned word = 0; word < arguments.size(); ++word) {
    engine.write(reg::argument(word), arguments[word]);
  }
  engine.write(reg::kCommand, static_cast<std::uint64_t>(command));
  return unless_refused(engine.read(reg::kResult));
}

std::uint32_t Driver::refuse(reg::Command command) {
  throw sim::RunError(
      fmt::format("the NIC refused command {}: an argument is out of its range, a table is full, or the NIC was reset",
                  static_cast<unsigned>(command)));
}

sim::BusAddress Driver::allocate_context(std::uint32_t size_B) {
  if (context_room_.size_B < size_B) {
    context_room_ = {allocate_dma(sim::kPage_B).bus.value, sim::kPage_B};
  }
  context_room_.size_B -= size_B;
  return {std::exchange(context_room_.base, context_room_.base + size_B)};
}

void Driver::push(proto::QpNumber qp, proto::ConstBytes request) {
  const sim::BusAddress window = bar + reg::kEngineRange.base + reg::kPushRange.base +
                                 (std::uint64_t{number(qp) - reg::kFirstQp} * proto::kSendBlock_B);
  for (; !request.empty(); request = request.subspan(proto::kSendBlock_B)) {
    machine.cpu.write_combined(window, request.first(proto::kSendBlock_B));
  }
}

// A locally administered MAC address, and IP addresses from the ranges kept for documentation and for benchmarks.
PortAddress address_of(unsigned node, unsigned nic, bool is_v6) {
  constexpr unsigned kNodesInFirstRange = 15;
  const bool is_in_first = node < kNodesInFirstRange;
  const std::uint32_t host = (is_in_first ? 16 * nic : 0x1'0000 + (4096 * nic)) + node + 1;
  PortAddress own{proto::mac_of(0x0200'0000'0000U | host), {{}, is_v6}};
  set_word(own.ip, 0, is_v6 ? 0x2001'0DB8 : (is_in_first ? 0xC000'0200 : 0xC612'0000) | (host & 0xFFFFU));
  set_word(own.ip, 3, is_v6 ? host : 0);
  return own;
}

proto::Route Driver::route_to(const PortAddress& destination, std::optional<unsigned> priority) const {
  const PortAddress own = address();
  const PortSettings& port = machine.port;
  proto::Route route;
  route.destination_mac = destination.mac;
  route.source_mac = own.mac;
  route.destination_ip = destination.ip;
  route.source_ip = own.ip;
  // Switches take the priority from the top of the DSCP. Priority 3 gives the customary DSCP 26, with ECT(0).
  route.traffic_class = static_cast<std::uint8_t>(priority.value_or(port.priority) << 5U | 0x0AU);
  if (port.vlan != 0) {
    route.vlan_tag = static_cast<std::uint16_t>(priority.value_or(port.priority) << 13U | port.vlan);
  }
  return route;
}

}  // namespace nicsim::software
