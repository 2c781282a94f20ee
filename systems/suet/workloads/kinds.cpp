#include "systems/suet/workloads/kinds.h"

#include "systems/suet/node.h"
#include "systems/suet/workloads/benchmark.h"

namespace nicsim::suet {
namespace {

class XpuWorkload final : public workloads::Standalone {
 public:
  XpuWorkload(workloads::Order& order, const XpuTraffic& traffic)
      : plan_(plan_for_xpus(order, traffic)), first_(order.shared<XpuBenchmark*>()) {}

  void attach(sim::Simulation& simulation, std::span<sc_core::sc_module* const> nodes) override {
    std::vector<software::XpuPort> ports;
    for (sc_core::sc_module* node : nodes) {
      ports.push_back(dynamic_cast<xpu::Node&>(*node).port());
    }
    benchmark_.emplace(sc_core::sc_gen_unique_name("workload"), simulation, plan_, std::move(ports), *this, first_);
    first_ = first_ != nullptr ? first_ : &*benchmark_;
  }

 private:
  XpuPlan plan_;
  XpuBenchmark*& first_;
  std::optional<XpuBenchmark> benchmark_;
};

workloads::Kind xpu_kind(const char* name, const XpuTraffic& traffic, const char* description) {
  return {.name = name,
          .description = description,
          .options = xpu_options(traffic),
          .make = [=](workloads::Order& order) { return std::make_unique<XpuWorkload>(order, traffic); },
          .platforms = {[](const workloads::Facts& facts) { return facts.find<xpu::Config>(0) != nullptr; },
                        "a platform of XPUs, such as suet"}};
}

}  // namespace

std::vector<workloads::Kind> workload_kinds() {
  using enum Verb;
  return {
      xpu_kind("store_bw", {write}, "Bandwidth of an XPU's stores to another"),
      xpu_kind("load_bw", {read}, "Bandwidth of an XPU's loads"),
      xpu_kind("atomic_bw", {atomic}, "Rate of an XPU's atomics"),
      xpu_kind("store_lat", {write, true}, "Latency of a store: the whole round trip"),
      xpu_kind("load_lat", {read, true}, "Latency of a load: the whole round trip"),
      xpu_kind("atomic_lat", {atomic, true}, "Latency of an atomic: the whole round trip"),
      xpu_kind("incast", {write, false, Shape::incast}, "All other XPUs store to node0"),
      xpu_kind("permutation", {write, false, Shape::permutation}, "Each XPU stores to one other, drawn from the seed"),
      xpu_kind("alltoall", {write, false, Shape::all_to_all}, "Each XPU stores to every other")};
}

}  // namespace nicsim::suet
