#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "config/params.h"
#include "models/attach/host_link.h"
#include "software/machine.h"
#include "systems/eci/hardware/config.h"
#include "systems/opencapi/hardware/config.h"

namespace nicsim::host {
class Processor;
}

namespace nicsim::platforms {

struct NodeConfig;

enum class HostLinkKind : std::uint8_t { pcie, opencapi, eci };

/// What joins a node's NIC to its host, and the parameters of that link unless it is PCIe.
class HostLinkConfig {
 public:
  explicit HostLinkConfig(const sim::Params& params);
  HostLinkConfig(const HostLinkConfig&) = delete;
  HostLinkConfig& operator=(const HostLinkConfig&) = delete;

  HostLinkKind kind;
  std::optional<opencapi::Config> opencapi;
  std::optional<eci::Config> eci;

  [[nodiscard]] bool is_pcie() const { return kind == HostLinkKind::pcie; }
  /// The host translates the NIC's addresses, and the NIC's TLB stays off.
  [[nodiscard]] bool translates() const { return kind == HostLinkKind::opencapi; }
  /// Its name in keys and counters.
  [[nodiscard]] std::string_view section() const;
};

/// Blocks name what would help on PCIe. This puts the keys of another link in their place.
void adapt_relief(std::vector<std::string>& relief, const HostLinkConfig& link, const sim::Settings& settings);

/// Construct it inside the node's module. It tells `machine` what software must know of the link.
std::unique_ptr<attach::HostLink> make_host_link(const NodeConfig& config, host::Processor& processor,
                                                 software::Machine& machine);

}  // namespace nicsim::platforms
