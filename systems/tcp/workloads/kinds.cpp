#include "systems/tcp/workloads/kinds.h"

#include <numeric>

#include "systems/tcp/offload.h"
#include "systems/tcp/workloads/bench.h"
#include "workloads/common_options.h"

namespace nicsim::tcp {
namespace {

namespace option = workloads::option;
using workloads::Option;
using workloads::Order;
using workloads::refuse_if;

constexpr std::uint64_t kMostTcpSessions = 4096;
constexpr std::uint64_t kMostTcpBytes = 16 * sim::kGiB;

void require_sessions(Order& order, unsigned node, std::uint64_t connections) {
  const auto* config = order.facts.find<OffloadConfig>(node);
  refuse_if(config == nullptr, "node{} has no TCP engine; leave out nic.tcp.enabled=false", node);
  refuse_if(connections > config->engine.sessions, "node{} would have {} connections, and has {} sessions; lower -q{}",
            node, connections, config->engine.sessions,
            connections <= kMostTcpSessions ? ", or raise nic.tcp.sessions" : "");
  order.claim(fmt::format("node{}", node), "TCP engine", "choose other nodes with --from and --to, or run them apart");
}

std::unique_ptr<workloads::Workload> make_tcp_bench(bool measures_latency, Order& order) {
  const bool has_many_clients = given_list(order, option::kFrom, "node", "0..4095").size() > 1;
  refuse_if(measures_latency && has_many_clients, "tcp_lat takes one node in --from; for more, run tcp_bw");
  TcpBench::Plan plan{
      .measures_latency = measures_latency,
      .pairs = choose_pairs(order, has_many_clients ? workloads::Shape::incast : workloads::Shape::pair),
      .sizes_B = read_sizes(order),
      .connections = order.number(option::kQps, 1),
      .requests = order.number(option::kTxDepth)};
  refuse_if(plan.sizes_B.front() == 0, "TCP has no empty messages, so -s must be at least 1");
  plan.iterations = order.iterations(order.has(option::kAllSizes) ? 20 : sim::divide_up(1000UL, plan.connections));
  note_pairs(order, plan.pairs);
  const std::uint64_t connections = plan.connections * plan.pairs.size();
  for (const sim::NodePair& pair : plan.pairs) {
    require_sessions(order, pair.from, plan.connections);
  }
  require_sessions(order, plan.pairs.front().to, connections);
  refuse_if(
      !order.term.is_set() && std::reduce(plan.sizes_B.begin(), plan.sizes_B.end(), std::uint64_t{0}) * connections >
                                  kMostTcpBytes / plan.iterations,
      "a run may send 16GiB in all; lower {}-n{}", plan.sizes_B.size() == 1 ? "-s or " : "",
      plan.connections > 1 ? ", or -q" : "");
  return std::make_unique<TcpBench>(std::move(plan));
}

}  // namespace

std::vector<workloads::Kind> workload_kinds() {
  constexpr Option kMessages =
      option::kIterations.with("", "Messages on each connection (1000 on all together; 20 with -a)");
  constexpr Option kRequests = option::kTxDepth.with("4", "Requests to send that the logic has open");
  const auto needs = [](const auto& /*line*/) { return std::vector<workloads::Need>{{"nic.tcp.enabled", "true"}}; };
  return {{.name = "tcp_bw",
           .description = "Bandwidth of TCP between logic on the NICs, on -q connections",
           .options = {option::kSize, option::kAllSizes, kMessages, option::kDuration,
                       option::kQps.with("1", "Connections of each client"), kRequests,
                       option::kFrom.with("0", "The clients, as in 1,4-7"),
                       option::kTo.with("", "The server (1; 0 for several clients)"), option::kAlwaysVerified},
           .make = std::bind_front(make_tcp_bench, false),
           .needs = needs},
          {.name = "tcp_lat",
           .description = "The whole round trip of a message that is echoed over TCP",
           .options = {option::kSize.with("64"), option::kAllSizes, kMessages, kRequests, option::kClient, option::kTo,
                       option::kAlwaysVerified},
           .make = std::bind_front(make_tcp_bench, true),
           .needs = needs}};
}

}  // namespace nicsim::tcp
