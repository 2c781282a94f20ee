#include "models/attach/config.h"

#include <fmt/format.h>

namespace nicsim::attach {
namespace {

std::string need_of_link(std::string_view name, std::string_view platform) {
  return fmt::format("it needs host.link={}; leave it out, or start from the platform {}", name, platform);
}

}  // namespace

sim::Params Config::on_pcie(const sim::Params& section) const {
  return section.present_if(is_pcie(), need_of_link("pcie", "roce100"));
}

Config read_host_link(const sim::Params& node) {
  const auto* chosen = node.registered<HostLinkKind>(
      {"host.link", "pcie", {}, sim::Origin::assumed, "The link that joins the NIC to the host"});
  Config config;
  for (const HostLinkKind& kind : sim::Catalogue<HostLinkKind>::all()) {
    if (&kind == chosen) {
      config = kind.read(node.child(kind.name));
      config.name = kind.name;
    } else {
      node.child(kind.name).rule_out(need_of_link(kind.name, kind.platform));
    }
  }
  return config;
}

}  // namespace nicsim::attach
