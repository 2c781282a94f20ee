#include "platforms/design.h"

#include <fmt/format.h>

#include "platforms/platform_file.h"

namespace nicsim::platforms {
namespace {

std::string load(const std::string& name_or_path, const std::vector<std::string>& overrides, sim::Settings& settings) {
  std::string description = load_platform(name_or_path, settings);
  settings.start_layer();
  for (const std::string& assignment : overrides) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) {
      throw sim::InputError(fmt::format("--set {}: write KEY=VALUE, as in --set pcie.lanes=8", assignment));
    }
    settings.set(std::string_view(assignment).substr(0, equals), assignment.substr(equals + 1), "--set");
  }
  return description;
}

}  // namespace

void NodeConfig::check() const {
  host.check();
  iommu.translator.check();
  gpu.check();
  nic.check();
  tlb.check();
  ats.check();
  data_cache.check();
  dma.check();
  cmac.check();
  ernic.memory.check();
  if (model == NicModel::ernic && (needs_firmware() || tlb.miss_handler != iommu::MissHandler::hardware)) {
    params.refuse(firmware.sees_packets ? "nic.firmware.sees_packets" : "nic.tlb.miss_handler",
                  "an ERNIC has neither a TLB nor a processor; leave it out");
  }
}

Design::Design(const std::string& name_or_path, const std::vector<std::string>& overrides)
    : name(name_or_path),
      description(load(name_or_path, overrides, settings)),
      link{sim::Params(settings).child("link")} {
  const std::uint32_t count =
      sim::Params(settings).count({"nodes", "2", "2", sim::Origin::assumed, "Nodes; one cable joins the two"});
  for (unsigned node = 0; node < count; ++node) {
    nodes.emplace_back(sim::Params(settings, node));
  }
  settings.refuse_unknown_keys();
  std::size_t fewest_nics = ~std::size_t{0};
  for (const NodeConfig& node : nodes) {
    fewest_nics = std::min(fewest_nics, node.topology.all(pcie::DeviceKind::nic).size());
  }
  for (const NodeConfig& node : nodes) {
    node.check();
    if (node.model == NicModel::ernic && link.vlan != 0) {
      link.params.refuse("vlan", "an ERNIC has no register for a VLAN tag; leave it out");
    }
    if (const auto nics = node.topology.all(pcie::DeviceKind::nic); nics.size() > fewest_nics) {
      node.params.refuse("pcie." + nics.back()->name + ".parent",
                         "each NIC is cabled to the same NIC of the other node; give both nodes as many");
    }
  }
}

}  // namespace nicsim::platforms
