#include "systems/tcp/offload.h"

#include <fmt/format.h>

#include <numeric>

#include "systems/tcp/hardware/bench.h"
#include "systems/tcp/hardware/engine.h"
#include "platforms/cli/offload_workloads.h"
#include "systems/tcp/workloads/bench.h"

namespace nicsim::platforms {
namespace {

constexpr sim::Cycles kTcpRegisterCycles{8};
constexpr std::uint64_t kMostTcpSessions = 4096;
constexpr std::uint64_t kMostTcpBytes = 16 * sim::kGiB;

class TcpOnNic final : public Tcp {
 public:
  TcpOnNic(const tcp::Config& config, NicParts& parts)
      : engine_(parts.scope.child("tcp"), config, parts.link, kTcpRegisterCycles),
        bench_(parts.scope.child("tcp").child("user"), config, engine_, kTcpRegisterCycles) {
    parts.add_to_bar("TCP", proto::tcp_registers::kEngineRange, engine_.registers);
    parts.add_to_bar("TCP_BENCH", proto::tcp_registers::kBenchRange, bench_.registers);
    tcp::MacShare& mac = engine_.mac;
    std::exchange(parts.mac_tx, &mac.mac_tx)->bind(mac.roce_tx);
    std::exchange(parts.pause, &mac.mac_pause)->bind(mac.roce_pause);
    mac.roce_rx.bind(*std::exchange(parts.mac_rx, &mac.mac_rx));
  }

  tcp::Streams& streams() override { return engine_; }

  void reset() override {
    engine_.reset();
    bench_.reset();
  }

 private:
  tcp::Engine engine_;
  tcp::Bench bench_;
};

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
    const auto* config = order.design.nodes.at(node).offloads.find<TcpConfig>();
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

void TcpConfig::check(const NodeConfig& /*node*/, const link::Config& link) const {
  engine.check();
  if (link.ip != link::IpVersion::v4 || link.vlan != 0) {
    throw sim::InputError("the TCP engine has neither IPv6 nor VLAN tags; leave out link.ip and link.vlan");
  }
}

std::unique_ptr<Offload> TcpConfig::build(NicParts& parts) const { return std::make_unique<TcpOnNic>(engine, parts); }

OffloadSystem tcp_system() {
  OffloadSystem system;
  system.read_config = [](const sim::Params& node) -> std::unique_ptr<OffloadConfig> {
    const bool is_enabled = node.flag({"nic.tcp.enabled", "false", "false|true", sim::Origin::assumed,
                                       "A TCP/IP engine shares the MAC, as in EasyNet"});
    return is_enabled ? std::make_unique<TcpConfig>(node) : nullptr;
  };
  const auto needs = [](const std::string& /*operand*/) { return Design::Needs{{"nic.tcp.enabled", "true"}}; };
  system.workloads = {
      {"tcp_bw", "Bandwidth of TCP between logic on the NICs, on -q connections",
       "size all iters duration qp tx-depth from to verify", std::bind_front(make_tcp_bench, false), needs},
      {"tcp_lat", "The whole round trip of a message that is echoed over TCP", "size all iters tx-depth from to verify",
       std::bind_front(make_tcp_bench, true), needs}};
  return system;
}

}  // namespace nicsim::platforms
