
#include <fmt/format.h>

#include <map>

#include "platforms/builder/design.h"

namespace nicsim::platforms {
namespace {

/// The first breach of each key, since nodes and links mostly agree.
using Breaches = std::map<std::string, std::string>;

std::string link_name(unsigned node, const pcie::Device& device) {
  return fmt::format("the Gen{} link of {} on node{}", device.link.generation, device.name, node);
}

void check_credits(unsigned node, const pcie::Device& device, Breaches& breaches) {
  const pcie::CreditLimit most = device.link.most_credits();
  const auto check = [&](const std::string& key, std::uint32_t count, std::uint32_t limit) {
    if (count > limit) {
      breaches.try_emplace(key, fmt::format("{} is {}, but PCIe allows {} credits on {}; lower it, or set it to auto",
                                            key, count, limit, link_name(node, device)));
    }
  };
  // Only the ports of switches count credits for completions.
  const bool has_switch = device.parent != nullptr || device.kind == pcie::DeviceKind::pcie_switch;
  for (const pcie::CreditLimit& credits : device.link.credits()) {
    if (has_switch || credits.name != "completion") {
      check(fmt::format("pcie.{}_headers", credits.name), credits.headers, most.headers);
      check(fmt::format("pcie.{}_data", credits.name), credits.data, most.data);
    }
  }
}

// A tag has 8 bits, or 10 from PCIe 4.0 on, of which the values below 256 are then barred. Every link up to the root
// must carry it.
void check_tags(unsigned node, const pcie::Device& nic, Breaches& breaches) {
  const pcie::Device* oldest = &nic;
  for (const pcie::Device* above = nic.parent; above != nullptr; above = above->parent) {
    oldest = above->link.generation < oldest->link.generation ? above : oldest;
  }
  if (const std::uint32_t most = oldest->link.generation >= 4 ? 768 : 256; nic.link.usable_tags() > most) {
    breaches.try_emplace("pcie.tags", fmt::format("pcie.tags is {}, but PCIe allows {} tags on {}; lower it",
                                                  nic.link.usable_tags(), most, link_name(node, *oldest)));
  }
}

void check_pcie(unsigned node, const pcie::Topology& topology, Breaches& breaches) {
  using enum pcie::DeviceKind;
  for (const pcie::DeviceKind kind : {nic, gpu, pcie_switch}) {
    for (const pcie::Device* device : topology.all(kind)) {
      check_credits(node, *device, breaches);
    }
  }
  for (const pcie::Device* device : topology.all(nic)) {
    check_tags(node, *device, breaches);
  }
}

void check_fec(unsigned node, const cmac::Config& mac, sim::BitRate rate, Breaches& breaches) {
  if (mac.needs_rs544(rate) && !mac.uses_rs544(rate)) {
    const std::string link = mac.mode >= cmac::Mode::gaui4 ? "GAUI lanes" : "a link of 200 Gb/s or more";
    breaches.try_emplace(
        "cmac.fec",
        fmt::format("node{} has {} without RS(544), which IEEE 802.3 requires; set {}", node, link,
                    mac.mode == cmac::Mode::caui10 ? "cmac.mode=gaui2 and cmac.fec=auto" : "cmac.fec=auto"));
  } else if (mac.fec == cmac::Fec::unchecked) {
    // PG203 calls this sub-mode non-standard.
    breaches.try_emplace("cmac.fec",
                         "cmac.fec is unchecked, but IEEE 802.3 requires RS-FEC to correct errors or to indicate them; "
                         "set it to detect or auto");
  }
}

}  // namespace

void Design::warn_of_forbidden_values() {
  Breaches breaches;
  for (unsigned node = 0; node < nodes.size(); ++node) {
    const NodeConfig& config = nodes[node];
    if (config.host_link.is_pcie()) {
      check_pcie(node, config.topology, breaches);
    }
    check_fec(node, config.cmac, link_of(node).rate, breaches);
  }
  for (auto& [key, text] : breaches) {
    graph.warnings.push_back(std::move(text));
  }
}

}  // namespace nicsim::platforms
