#pragma once

#include <set>

#include "proto/device/descriptors.h"
#include "proto/device/nic_registers.h"
#include "software/driver/register_window.h"
#include "software/os/memory_manager.h"

namespace nicsim::software {

/// A node's place on the network.
struct PortAddress {
  proto::MacAddress mac{};
  proto::IpAddress ip;
};

/// Reaches the NIC through its registers and through memory, and in no other way.
class Driver {
 public:
  /// Brings the NIC and its link up.
  Driver(const Machine& machine, MemoryManager& memory);

  const Machine& machine;
  MemoryManager& memory;
  const RegisterWindow engine;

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
    if (!result) {
      refuse(Arguments::kCommand);
    }
    return *result;
  }

  /// Enters the buffer's pages in the NIC's page table, unless they are there.
  void map(const Buffer& buffer);

  [[nodiscard]] PortAddress address() const;
  [[nodiscard]] proto::Route route_to(const PortAddress& destination) const;

 private:
  std::optional<std::uint32_t> run(proto::nic_registers::Command command, std::span<const std::uint64_t> arguments);
  [[noreturn]] static void refuse(proto::nic_registers::Command command);

  PageTable page_table_;
  std::set<const Buffer*> mapped_;
  std::uint64_t pages_mapped_ = 0;
};

}  // namespace nicsim::software
