#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "config/params.h"
#include "models/attach/host_link.h"
#include "models/host/processor.h"

namespace nicsim::attach {

/// What a host link is built between.
struct Site {
  Clocks clocks;
  host::Processor& processor;
  /// The link adds what software must know of it, and its parts of the driver.
  software::Machine& machine;
};

/// The link between one node's NIC and its host. The defaults describe PCIe, which is built in.
struct Config {
  /// The value of `host.link`, and the section of the link's keys.
  std::string_view name = "pcie";
  /// Constructs the link, inside the node's module. For PCIe the node builds a tree in its place.
  std::function<std::unique_ptr<HostLink>(const Site&)> build{};
  /// If the host translates the NIC's addresses, this is what a user who sets a key of the NIC's TLB is told.
  std::string_view instead_of_tlb{};
  /// The memory on the device that the processor can address.
  std::uint64_t device_memory_B = 0;
  /// Throws an InputError if `nicsim exec` cannot run programs over the link as it is set up.
  std::function<void()> check_exec = [] {};
  /// The link's own remedies, in the place of those of PCIe.
  sim::Levers levers{};

  [[nodiscard]] bool is_pcie() const { return !build; }
  [[nodiscard]] bool translates() const { return !instead_of_tlb.empty(); }
  /// A section that only a node with PCIe has.
  [[nodiscard]] sim::Params on_pcie(const sim::Params& section) const;
};

/// A part of a system: a choice of `host.link`.
struct HostLinkKind {
  std::string_view name;
  /// A shipped platform that has this link.
  std::string_view platform;
  /// Reads and checks the section `name` of a node that has chosen the link.
  std::function<Config(const sim::Params& section)> read;
};

/// Reads `host.link` and the keys of that link, and rules out those of the others.
Config read_host_link(const sim::Params& node);

}  // namespace nicsim::attach
