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

Design::Design(const std::string& name_or_path, const std::vector<std::string>& overrides)
    : name(name_or_path),
      description(load(name_or_path, overrides, settings)),
      link{sim::Params(settings).child("link")} {
  const std::uint32_t count =
      sim::Params(settings).count({"nodes", "2", "2", sim::Origin::assumed, "Nodes; one cable joins the two"});
  for (unsigned node = 0; node < count; ++node) {
    nodes.push_back({sim::Params(settings, node)});
  }
  settings.refuse_unknown_keys();
  for (const NodeConfig& node : nodes) {
    node.iommu.translator.check();
    node.pcie.check();
    node.nic.check();
    node.tlb.check();
    node.cmac.check();
  }
}

}  // namespace nicsim::platforms
