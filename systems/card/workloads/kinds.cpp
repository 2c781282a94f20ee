#include "systems/card/workloads/kinds.h"

#include "systems/card/workloads/benchmark.h"

namespace nicsim::card {
namespace {

/// The card's memory is built only for these workloads, and only with the ports that they use.
class CardWorkload final : public workloads::Standalone {
 public:
  CardWorkload(workloads::Order& order, bool measures_latency)
      : plan_(plan_for_card(order, measures_latency)), is_alone_(order.is_alone()) {
    order.claim("the card of node0", plan_.memory_name, "name all its ports in one workload, with --ports");
  }

  [[nodiscard]] bool is_on(unsigned node) const override { return node == 0; }

  void attach(sim::Simulation& simulation, std::span<sc_core::sc_module* const> /*nodes*/) override {
    const sim::Scope scope(simulation, "node0." + plan_.memory_name);
    Memory& memory = memory_.emplace(plan_.memory_name.c_str(), scope, plan_.memory, plan_.ports);
    benchmark_.emplace(sc_core::sc_gen_unique_name("workload"), scope, memory, plan_, *this);
    if (is_alone_) {
      benchmark_->start({});
    }
  }

  void run_bare(software::BareHost& host) override { benchmark_.value().wait_for_end(host.machine.cpu); }
  void begin(software::Host& host, const Round& /*round*/, Threads& threads) override {
    threads.emplace_back([this, &host] {
      benchmark_.value().start(host.cpu.now());
      benchmark_.value().wait_for_end(host.cpu);
    });
  }

 private:
  CardPlan plan_;
  bool is_alone_;
  std::optional<Memory> memory_;
  std::optional<CardBenchmark> benchmark_;
};

workloads::Kind card_kind(const char* name, bool measures_latency, const char* description) {
  return {.name = name,
          .description = description,
          .options = card_options(measures_latency),
          .make = [=](workloads::Order& order) { return std::make_unique<CardWorkload>(order, measures_latency); },
          // The plan refuses a platform with no card, and says how to add one.
          .platforms = {[](const workloads::Facts& /*facts*/) { return true; }},
          .software = workloads::Kind::Software::optional_driver};
}

}  // namespace

std::vector<workloads::Kind> workload_kinds() {
  return {card_kind("mem_bw", false, "Bandwidth of a card's HBM or DDR4 at its ports, as in Shuhai"),
          card_kind("mem_lat", true, "Latency of one access to it")};
}

}  // namespace nicsim::card
