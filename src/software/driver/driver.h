#pragma once

#include "proto/device/descriptors.h"
#include "proto/device/nic_registers.h"
#include "software/driver/pages.h"
#include "software/driver/register_window.h"
#include "software/mutex.h"
#include "software/os/dma_mapper.h"

namespace nicsim::software {

/// A node's place on the network.
struct PortAddress {
  proto::MacAddress mac{};
  proto::IpAddress ip;
};

PortAddress address_of(unsigned node, unsigned nic, bool is_v6);

/// The boot handshake. Throws a RunError if the firmware fails or keeps silent.
void await_ready(const RegisterWindow& control);

/// Reaches the NIC through its registers and through memory, and in no other way.
class Driver {
 public:
  /// Brings the NIC and its link up.
  Driver(const Machine& machine, MemoryManager& memory, DmaMapper& dma, const PciFunction& function);

  const Machine& machine;
  MemoryManager& memory;
  DmaMapper& dma;
  const unsigned nic;
  const sim::BusAddress bar;
  const RegisterWindow engine;
  const RegisterWindow control;
  /// Null for a NIC that has no page table.
  std::unique_ptr<Pages> pages;

  [[nodiscard]] const NicInfo& info() const { return machine.nics[nic]; }

  /// Waits for the end of a reset, and brings the NIC up again.
  void reopen();
  /// Counts the calls of `reopen`. An object of the NIC lives only while this stays the same.
  [[nodiscard]] std::uint32_t epoch() const { return epoch_; }
  void require_epoch(std::uint32_t of_object) const {
    if (of_object != epoch_) {
      throw sim::RunError("a queue from before a reset of the NIC was used; make a new one");
    }
  }

  /// Puts a command of the engine or of the firmware in the mailbox. Returns nothing if it was refused.
  std::optional<std::uint32_t> ask_firmware(std::uint8_t command, std::span<const std::uint64_t> arguments);

  /// Returns the command's result, or nothing if the NIC refused it.
  template <proto::nic_registers::CommandArguments Arguments>
  std::optional<std::uint32_t> try_command(const Arguments& arguments) {
    proto::nic_registers::Arguments words{};
    std::memcpy(words.data(), &arguments, sizeof arguments);
    return run(Arguments::kCommand, std::span(words).first(sim::divide_up(sizeof arguments, sizeof words[0])));
  }

  template <proto::nic_registers::CommandArguments Arguments>
  std::uint32_t command(const Arguments& arguments) {
    const std::optional result = try_command(arguments);
    return result ? *result : refuse(Arguments::kCommand);
  }

  DmaMemory allocate_dma(std::uint64_t size_B) { return dma.allocate(size_B, nic); }
  /// The NIC's own memory for one QP or region.
  sim::BusAddress allocate_context(std::uint32_t size_B);

  /// Whether the doorbell should carry a request of this length.
  [[nodiscard]] bool pushes(std::size_t length_B) const { return length_B <= push_B_; }
  void push(proto::QpNumber qp, proto::ConstBytes request);

  [[nodiscard]] PortAddress address() const { return address_of(machine.node, nic, machine.port.uses_ipv6); }
  [[nodiscard]] proto::Route route_to(const PortAddress& destination, std::optional<unsigned> priority = {}) const;

 private:
  void open(bool has_link);

  std::optional<std::uint32_t> run(proto::nic_registers::Command command, std::span<const std::uint64_t> arguments);
  [[noreturn]] static std::uint32_t refuse(proto::nic_registers::Command command);

  const RegisterWindow cmac_{machine.cpu, bar + proto::nic_registers::kCmacRange.base};
  /// A command takes several register accesses, which those of another thread must not come between.
  Mutex command_mutex_{machine.cpu};
  std::uint64_t push_B_ = 0;
  std::uint32_t epoch_ = 0;
  sim::AddressRange context_room_;
};

}  // namespace nicsim::software
