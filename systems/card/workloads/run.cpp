#include "systems/card/workloads/run.h"

#include <fmt/format.h>

#include "systems/card/hardware/memory.h"
#include "systems/card/workloads/benchmark.h"

namespace nicsim::platforms {
namespace {

const std::optional<card::Config>& card_memory_of(const Design& design, std::string_view name) {
  const card::Memories& memories = design.nodes.front().card;
  return name == "hbm" ? memories.hbm : memories.ddr;
}

}  // namespace

workloads::CardFacts facts_of_card(const Design& design, std::string_view name) {
  if (design.nodes.empty() || (!card_memory_of(design, "hbm") && !card_memory_of(design, "ddr"))) {
    throw sim::InputError(fmt::format("{} has no card with HBM or DDR4 behind memory ports; run this on u280{}",
                                      design.name, design.nodes.empty() ? "" : ", or add --set hbm.enabled=true"));
  }
  if (name.empty() || name == "card") {
    name = card_memory_of(design, "hbm") ? "hbm" : "ddr";
  } else if (name != "hbm" && name != "ddr") {
    throw sim::InputError(fmt::format("--memory {}: mem_bw and mem_lat run on the card; give hbm or ddr", name));
  }
  const std::optional<card::Config>& config = card_memory_of(design, name);
  if (!config) {
    throw sim::InputError(fmt::format("--memory {0}: the card has none; add --set {0}.enabled=true", name));
  }
  const memory::DramConfig& dram = config->dram;
  return {.name = std::string(name),
          .channels = dram.channels,
          .channel_B = dram.channel_B(),
          .beat_B = dram.column_B(),
          .may_have_switch = dram.standard == memory::Standard::hbm2,
          .has_switch = config->crossbar.has_value()};
}

report::Results run_on_card(Platform& platform, const Design& design, const workloads::CardPlan& plan) {
  const card::Config& config = card_memory_of(design, plan.memory.name).value();
  const sim::Scope scope(platform.simulation(), "node0." + plan.memory.name);
  card::Memory memory(plan.memory.name.c_str(), scope, config, plan.ports);
  workloads::CardBenchmark benchmark("workload", scope, plan, config.dram.clock, memory.storage);
  for (std::size_t i = 0; i < plan.ports.size(); ++i) {
    benchmark.socket(i).bind(memory.port(plan.ports[i]));
  }
  report::Results results =
      platform.run_bare([&](software::BareHost& host) { benchmark.wait_for_end(host.machine.cpu); });
  results.rows = benchmark.rows();
  return results;
}

}  // namespace nicsim::platforms
