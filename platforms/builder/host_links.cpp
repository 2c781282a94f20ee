#include "platforms/builder/host_links.h"

#include <fmt/format.h>

#include "models/host/processor.h"
#include "platforms/builder/design.h"
#include "systems/eci/setup.h"
#include "systems/opencapi/hardware/link.h"

namespace nicsim::platforms {
namespace {

struct LinkFacts {
  std::string_view section, platform, latency_keys, translation_keys{};
};

/// By HostLinkKind.
constexpr std::array<LinkFacts, 3> kHostLinks = {{
    {"pcie", "roce100", "pcie.link_latency"},
    {"opencapi", "opencapi", "opencapi.link_latency opencapi.device.latency opencapi.host.latency",
     "opencapi.mmu.entries"},
    {"eci", "enzian", "eci.link_latency"},
}};

std::string_view in_place_of(std::string_view key, const HostLinkConfig& link) {
  const LinkFacts& facts = kHostLinks.at(static_cast<std::size_t>(link.kind));
  if (link.eci && key == "host.mmio_time") {
    return link.eci->has_doorbell_lines ? "eci.doorbells" : "eci.io_latency host.mmio_time";
  }
  if (link.eci && key == "host.poll_time" && link.eci->completions != proto::eci::Completions::memory) {
    return "eci.completions";
  }
  return key == "pcie.link_latency" ? facts.latency_keys : key == "iommu.entries" ? facts.translation_keys : key;
}

}  // namespace

HostLinkConfig::HostLinkConfig(const sim::Params& params)
    : kind(params.choice<HostLinkKind>({"host.link", "pcie", "pcie|opencapi|eci", sim::Origin::assumed,
                                        "What joins the NIC to the host, as in roce100, opencapi and enzian"})) {
  if (kind == HostLinkKind::opencapi) {
    opencapi.emplace(opencapi::Config{params.child("opencapi")}).check();
    params.keep<opencapi::Config>(*opencapi);
  }
  if (kind == HostLinkKind::eci) {
    check_eci(eci.emplace(eci::Config{params.child("eci")}));
  }
  for (const LinkFacts& link : kHostLinks) {
    if (link.section != section()) {
      params.child(link.section)
          .rule_out(fmt::format("it needs host.link={}; leave it out, or start from the platform {}", link.section,
                                link.platform));
    }
  }
}

std::string_view HostLinkConfig::section() const { return kHostLinks.at(static_cast<std::size_t>(kind)).section; }

void adapt_relief(std::vector<std::string>& relief, const HostLinkConfig& link, const sim::Settings& settings) {
  if (link.is_pcie()) {
    return;
  }
  const std::map parameters = settings.parameters();
  std::vector<std::string> own;
  for (const std::string& key : relief) {
    std::ranges::copy_if(
        sim::split(in_place_of(key, link), ' '), std::back_inserter(own), [&](const std::string& name) {
          return name.starts_with("--") || parameters.contains(name) || parameters.contains("node0." + name);
        });
  }
  relief = std::move(own);
}

std::unique_ptr<attach::HostLink> make_host_link(const NodeConfig& config, host::Processor& processor,
                                                 software::Machine& machine) {
  if (const std::optional<opencapi::Config>& own = config.host_link.opencapi) {
    processor.wake_time = own->host.wake_time;
    machine.shares_address_space = true;
    auto link = std::make_unique<opencapi::Link>(
        "opencapi", machine.scope, *own,
        opencapi::Link::Clocks{sim::Clock(config.host.clock), sim::Clock(config.nic.clock), config.nic.width_B()});
    machine.device_memory = &link->device_memory().storage;
    machine.dirty_device_memory = [&memory = link->device_memory()] { memory.begins_dirty = true; };
    return link;
  }
  if (config.host_link.eci) {
    return make_eci(config, processor, machine);
  }
  config.params.refuse("host.link", "this build has no such link");
}

}  // namespace nicsim::platforms
