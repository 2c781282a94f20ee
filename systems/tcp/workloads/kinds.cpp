#include "systems/tcp/workloads/kinds.h"

#include <fmt/format.h>

#include <numeric>

#include "platforms/cli/offload_workloads.h"
#include "systems/tcp/offload.h"
#include "systems/tcp/workloads/bench.h"

namespace nicsim::platforms {
namespace {

constexpr std::uint64_t kMostTcpSessions = 4096;
constexpr std::uint64_t kMostTcpBytes = 16 * sim::kGiB;

workloads::TcpBench::Plan plan_tcp(const OffloadOrder& order, bool measures_latency) {
  const workloads::Request& request = order.request;
  const workloads::WorkloadInfo info{
      .name = measures_latency ? "tcp_lat" : "tcp_bw",
      .verb = workloads::Verb::send,
      .measures_latency = measures_latency,
      .description = "",
      .shape = request.from.size() > 1 ? workloads::Shape::incast : workloads::Shape::pair};
  workloads::TcpBench::Plan plan{measures_latency};
  plan.pairs = workloads::choose_pairs(info, request, order.limits.nodes, order.limits.seed);
  if (measures_latency && plan.pairs.size() > 1) {
    throw sim::InputError("tcp_lat takes one node in --from; for more, run tcp_bw");
  }
  if (request.all_sizes && request.size_B) {
    throw sim::InputError("-a runs every size; leave out -a or -s");
  }
  for (std::uint32_t size_B = 2; request.all_sizes && size_B <= 8 * sim::kMiB; size_B *= 2) {
    plan.sizes_B.push_back(size_B);
  }
  if (!request.all_sizes) {
    plan.sizes_B = {static_cast<std::uint32_t>(request.size_B.value_or(measures_latency ? 64 : 65536))};
  }
  if (plan.sizes_B.front() == 0) {
    throw sim::InputError("TCP has no empty messages, so -s must be at least 1");
  }
  plan.connections = request.qps.value_or(1);
  plan.iterations = request.iterations_or(request.all_sizes ? 20 : sim::divide_up(1000UL, plan.connections));
  plan.requests = request.tx_depth.value_or(4);
  return plan;
}

std::unique_ptr<workloads::Workload> make_tcp_bench(bool measures_latency, const OffloadOrder& order) {
  workloads::TcpBench::Plan plan = plan_tcp(order, measures_latency);
  const auto require = [&](unsigned node, std::uint64_t connections) {
    const auto* config = order.design.nodes.at(node).params.find<tcp::OffloadConfig>();
    if (config == nullptr) {
      throw sim::InputError(fmt::format("node{} has no TCP engine; leave out nic.tcp.enabled=false", node));
    }
    if (connections > config->engine.sessions) {
      throw sim::InputError(fmt::format("node{} would have {} connections, and has {} sessions; lower -q{}", node,
                                        connections, config->engine.sessions,
                                        connections <= kMostTcpSessions ? ", or raise nic.tcp.sessions" : ""));
    }
  };
  const std::uint64_t connections = plan.connections * plan.pairs.size();
  std::vector<std::string> pairs;
  for (const sim::NodePair& pair : plan.pairs) {
    require(pair.from, plan.connections);
    require(pair.to, connections);
    pairs.push_back(fmt::format("{}>{}", pair.from, pair.to));
  }
  if (!order.request.duration &&
      std::accumulate(plan.sizes_B.begin(), plan.sizes_B.end(), std::uint64_t{0}) * connections >
          kMostTcpBytes / plan.iterations) {
    throw sim::InputError(fmt::format("a run may send 16GiB in all; lower {}-n{}",
                                      plan.sizes_B.size() == 1 ? "-s or " : "", plan.connections > 1 ? ", or -q" : ""));
  }
  order.options["size"] = fmt::to_string(fmt::join(plan.sizes_B, ","));
  order.options["iters"] = std::to_string(plan.iterations);
  order.options["qp"] = std::to_string(plan.connections);
  order.options["tx-depth"] = std::to_string(plan.requests);
  order.options["pairs"] = fmt::to_string(fmt::join(pairs, ","));
  return std::make_unique<workloads::TcpBench>(std::move(plan));
}

}  // namespace

}  // namespace nicsim::platforms

nicsim::platforms::OffloadSystem nicsim::tcp::workload_kinds() {
  using namespace platforms;
  OffloadSystem system;
  const auto needs = [](const std::string& /*operand*/) { return Design::Needs{{"nic.tcp.enabled", "true"}}; };
  system.workloads = {
      {"tcp_bw", "Bandwidth of TCP between logic on the NICs, on -q connections",
       "size all iters duration qp tx-depth from to verify", std::bind_front(make_tcp_bench, false), needs},
      {"tcp_lat", "The whole round trip of a message that is echoed over TCP", "size all iters tx-depth from to verify",
       std::bind_front(make_tcp_bench, true), needs}};
  return system;
}
