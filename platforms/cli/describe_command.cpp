#include <fmt/format.h>

#include <iostream>

#include "analysis/bottleneck.h"
#include "platforms/builder/shipped.h"
#include "platforms/cli/commands.h"
#include "platforms/cli/tree_text.h"
#include "proto/device/register_list.h"
#include "report/table.h"
#include "systems/system.h"
#include "workloads/kind.h"

namespace nicsim::cli {
namespace {

report::Table parameter_table(const platforms::Design& design) {
  report::Table table = {{"key", "value", "origin", "allowed", "meaning"}};
  for (const auto& [key, parameter] : design.settings.parameters()) {
    table.push_back({key, parameter.value, parameter.origin, parameter.allowed, parameter.description});
  }
  return table;
}

report::Table counter_table(const platforms::Design& design) {
  const platforms::Platform platform(design, {});
  report::Table table = {{"counter", "unit", "meaning"}};
  for (const sim::CounterInfo& counter : platform.simulation().statistics.counters()) {
    table.push_back({counter.name, counter.unit, counter.description});
  }
  std::sort(table.begin() + 1, table.end());
  return table;
}

report::Table resource_table(const platforms::Design& design) {
  const platforms::Platform platform(design, {});
  report::Table table = {{"resource", "kind", "remedies"}};
  for (const sim::Resource& resource : platform.simulation().statistics.resources()) {
    sim::Remedies remedies = resource.remedies;
    analysis::settle_remedies(remedies, platform.simulation().levers, design.settings);
    table.push_back({resource.name, resource.kind == sim::Resource::Kind::rate ? "rate" : "window", remedies.text()});
  }
  std::sort(table.begin() + 1, table.end());
  return table;
}

}  // namespace

int list_command(const Words& words) {
  Arguments(
      "usage: nicsim list\n\nNames the shipped platforms, and the systems that are built in with their workloads.", {})
      .parse(words);
  report::Table table = {{"Platforms"}};
  for (const platforms::ShippedFile& shipped : platforms::shipped_platforms()) {
    table.push_back({fmt::format("  {}", shipped.name), platforms::Design(std::string(shipped.name), {}).description});
  }
  table.push_back({"Workloads"});
  const std::vector<systems::About>& all = sim::Catalogue<systems::About>::all();
  for (const systems::About& system : all) {
    // A system may register its parts in several places. The first with a summary stands for all.
    const auto described = std::ranges::find_if(
        all, [&](const auto& other) { return other.name == system.name && !other.summary.empty(); });
    if (described != all.end() && &*described != &system) {
      continue;
    }
    table.push_back({fmt::format("System {}", system.name), std::string(system.summary)});
    for (const workloads::Kind& kind : sim::Catalogue<workloads::Kind>::all()) {
      if (kind.system == system.name) {
        table.push_back({"  " + kind.name, kind.description});
      }
    }
  }
  std::cout << report::format_table(table, "ll");
  return kSucceeded;
}

int registers_command(const Words& words) {
  Arguments arguments("usage: nicsim registers [--header]\n\nPrints the reference of the NIC's registers, as Markdown.",
                      {});
  bool is_header = false;
  arguments.flag("header", is_header, "Print nicsim_registers.h instead");
  arguments.parse(words);
  std::cout << (is_header ? proto::registers_as_c() : proto::registers_as_markdown());
  return kSucceeded;
}

int describe_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim describe PLATFORM [options]\n\n"
      "Lists every parameter, and then the PCIe tree with the route from each NIC to each GPU, and the network.\n"
      "An origin is spec, measured, fitted or assumed, or set for a value with no label.",
      {"PLATFORM"});
  Words overrides;
  bool lists_counters = false;
  bool lists_resources = false;
  arguments.repeated("set", "KEY=VALUE", overrides, "Change a parameter first");
  arguments.flag("counters", lists_counters, "List the counters of the results instead");
  arguments.flag("resources", lists_resources,
                 "List what can be a bottleneck instead, each with what would relieve it");
  const platforms::Design design(arguments.parse(words).front(), overrides);
  std::cout << design.name << (design.description.empty() ? "" : ": ") << design.description << "\n\n";
  if (lists_counters || lists_resources) {
    sim::refuse_if(lists_counters && lists_resources, "give either --counters or --resources");
    std::cout << report::format_table(lists_counters ? counter_table(design) : resource_table(design), "lll");
  } else {
    std::cout << report::format_table(parameter_table(design), "lllll") << '\n'
              << platforms::describe_trees(design) << platforms::describe_automatic(design)
              << platforms::describe_network(design);
  }
  for (const std::string& warning : design.warnings()) {
    std::cerr << "nicsim: " << warning << '\n';
  }
  return kSucceeded;
}

}  // namespace nicsim::cli
