#include "platforms/builder/node_config.h"

#include <fmt/format.h>

#include <algorithm>

namespace nicsim::platforms {

NodeConfig::NodeConfig(sim::Params its_params) : params(std::move(its_params)) {
  for (const sim::NodeKeys& keys : sim::Catalogue<sim::NodeKeys>::all()) {
    keys.read(params);
  }
}

// What depends on another block is noted before the blocks' own checks, so that a user hears of the outermost switch.
void NodeConfig::settle(const link::Config& link) {
  host.socket_link.params.only_if(sockets() > 1, "*", "a second socket, as with host.buffer_socket=1");
  host.socket_link.params.only_if(has_far_device(), "peer_bandwidth",
                                  "a device on socket1, as with pcie.gpu0.parent=socket1");
  host.params.only_if(nic.tlb.miss_handler == iommu::MissHandler::host, "walk_time", "nic.tlb.miss_handler=host");
  mark_idle_in_translation();
  mark_idle_in_tree();
  host.check();
  iommu.translator.check();
  gpu.check();
  nic.settle(link);
}

bool NodeConfig::has_far_device() const {
  return std::ranges::any_of(topology.below(nullptr), [](const pcie::Device* device) { return device->socket != 0; });
}

void NodeConfig::mark_idle_in_translation() const {
  iommu.params.only_if(iommu.is_enabled,
                       "entries ways replacement max_page_size lookup_cycles walk* step_cycles prefetch_pages "
                       "read_slots invalidation_*",
                       "iommu.enabled=true");
  bool translates = false;
  for (const pcie::Device* device : nics()) {
    pcie.params.only_if(iommu.is_enabled, device->name + ".pass_through", "iommu.enabled=true");
    translates = translates || is_translated(*device);
  }
  const char* need = iommu.is_enabled ? "a NIC that has no pass_through" : "iommu.enabled=true";
  iommu.params.only_if(
      translates, "entries ways replacement max_page_size walk* step_cycles prefetch_pages invalidation_flushes", need);
  pcie.params.only_if(translates, "relaxed_ordering", fmt::format("{}: writes pass each other only there", need));
  nic.ats.params.only_if(translates || !nic.has_ats, "*", need);
}

void NodeConfig::mark_idle_in_tree() const {
  using pcie::DeviceKind;
  gpu.params.only_if(gpu.is_enabled, "bar_size clock interface_cycles memory.* page_size read_* write_*",
                     "gpu.enabled=true");
  pcie.params.only_if(gpu.is_enabled, "gpu*", "gpu.enabled=true");
  for (const pcie::Device* unused : topology.unused_switches()) {
    pcie.params.only_if(false, unused->name + ".*",
                        fmt::format("a device below it, as with pcie.nic0.parent={}", unused->name));
  }
  pcie.params.only_if(!topology.all(DeviceKind::pcie_switch).empty(),
                      "switch_latency completion_headers completion_data",
                      "a PCIe switch, as with pcie.nic0.parent=switch0");
  const auto require_user = [&](const char* name, auto member) {
    const auto has_it = [&](DeviceKind kind) {
      return std::ranges::any_of(topology.all(kind),
                                 [&](const pcie::Device* device) { return device->link.*member == pcie.*member; });
    };
    pcie.params.only_if(has_it(DeviceKind::nic) || has_it(DeviceKind::gpu) || has_it(DeviceKind::pcie_switch), name,
                        "a link that has none of its own");
  };
  require_user("gen", &pcie::Config::generation);
  require_user("lanes", &pcie::Config::lanes);
  require_user("link_latency", &pcie::Config::link_latency);
}

}  // namespace nicsim::platforms
