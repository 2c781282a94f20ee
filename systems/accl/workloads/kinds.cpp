#include "systems/accl/workloads/kinds.h"

#include "platforms/cli/offload_workloads.h"
#include "systems/accl/formats/registers.h"
#include "systems/accl/offload.h"
#include "systems/accl/workloads/collective_bench.h"
#include "systems/tcp/offload.h"
#include "workloads/option_checks.h"

namespace nicsim::platforms {
namespace {

using CollectiveSetup = workloads::CollectiveBench::Setup;

/// What all ranks agree on.
std::pair<proto::accl::Tuning, bool> collective_protocol(const Design& design) {
  std::optional<std::pair<proto::accl::Tuning, bool>> agreed;
  for (const NodeConfig& node : design.nodes) {
    const auto* config = node.params.find<accl::OffloadConfig>();
    workloads::refuse_if(config == nullptr, "every node is a rank; leave out nic.collectives.enabled");
    const std::pair own{config->engine.tuning, node.params.find<tcp::OffloadConfig>() != nullptr};
    workloads::refuse_if(
        agreed.value_or(own) != own,
        "the ranks must agree on nic.tcp.enabled, and on eager_limit, rx_buffers, rx_buffer_size, segment and window "
        "of nic.collectives; set them for all nodes");
    agreed = own;
  }
  return agreed.value();
}

proto::accl::Algorithm choose_collective_algorithm(const OffloadOrder& order, proto::accl::Collective collective) {
  using proto::accl::Algorithm;
  const auto chosen = static_cast<Algorithm>(order.choice("algorithm", proto::accl::kAlgorithmNames));
  std::vector offered = sim::split(proto::accl::kAlgorithmNames, '|');
  std::erase_if(offered, [&](const std::string& name) {
    return !offers(collective, static_cast<Algorithm>(sim::parse_choice(name, proto::accl::kAlgorithmNames)));
  });
  workloads::refuse_if(!offers(collective, chosen), "--algorithm: this collective has no {}; choose from {}",
                       order.options["algorithm"], fmt::join(offered, ", "));
  return chosen;
}

void choose_collective_calls(const OffloadOrder& order, proto::accl::Call call, CollectiveSetup& setup) {
  constexpr std::uint64_t kUsualIterations = 20;
  constexpr std::uint64_t kUsualTraffic_B = 4 * sim::kMiB;
  const workloads::Request& request = order.request;
  workloads::refuse_if(request.all_sizes && request.size_B, "give either -s or -a");
  workloads::refuse_if(request.size_B == 0U, "-s 0 moves nothing; raise it, or run barrier");
  std::vector sizes_B = {call.collective == proto::accl::Collective::barrier
                             ? 0
                             : static_cast<std::uint32_t>(request.size_B.value_or(64 * sim::kKiB))};
  if (request.all_sizes) {
    sizes_B = workloads::all_sizes_up_to(workloads::kLargestOfAllSizes_B);
  }
  for (const std::uint32_t size_B : sizes_B) {
    call.size_B = size_B;
    setup.calls.push_back(call);
    setup.iterations.push_back(
        request.iterations_or(std::clamp<std::uint64_t>(kUsualTraffic_B / std::max(1U, size_B), 1, kUsualIterations)));
  }
  order.options["size"] = fmt::to_string(fmt::join(sizes_B, ","));
  order.options["iters"] = fmt::to_string(fmt::join(setup.iterations, ","));
}

void choose_collective_transport(const OffloadOrder& order, CollectiveSetup& setup) {
  const workloads::Request& request = order.request;
  if (setup.uses_tcp) {
    workloads::refuse_if(request.mtu_B || request.timeout || request.retry_count,
                         "the collectives go over TCP here, which has no QPs; leave out -m, -u and --retry_count");
    return;
  }
  verbs::QpAttributes& attributes = setup.attributes;
  const std::uint32_t largest_B = verbs::largest_path_mtu(order.limits.link_mtu_B);
  attributes.mtu_B = static_cast<std::uint32_t>(request.mtu_B.value_or(largest_B));
  workloads::refuse_if(attributes.mtu_B > largest_B, "link.mtu carries a path MTU of up to {}; lower -m", largest_B);
  attributes.timeout = static_cast<std::uint8_t>(request.timeout.value_or(attributes.timeout));
  attributes.retry_count = static_cast<std::uint8_t>(request.retry_count.value_or(attributes.retry_count));
  attributes.max_reads = attributes.max_remote_reads = 1;
  attributes.min_rnr_timer = 1;
  order.options["mtu"] = std::to_string(attributes.mtu_B);
  order.options["qp-timeout"] = std::to_string(attributes.timeout);
  order.options["retry_count"] = std::to_string(attributes.retry_count);
}

void check_collective_memory(const OffloadOrder& order, const CollectiveSetup& setup,
                             const proto::accl::Tuning& tuning) {
  constexpr std::uint64_t kMostInAll_B = 4 * sim::kGiB;
  constexpr unsigned kMostInAlltoall = 128;
  using workloads::refuse_if;
  using workloads::size_text;
  const proto::accl::Call& call = setup.calls.back();
  const workloads::Limits& limits = order.limits;
  refuse_if(order.request.memory_name == "hbm" || order.request.memory_name == "ddr",
            "--memory: choose host, gpu or card");
  refuse_if(std::uint64_t{call.size_B} * setup.ranks > kMostInAll_B,
            "the vectors of all ranks together may have {}; lower -s or nodes", size_text(kMostInAll_B));
  refuse_if(call.collective == proto::accl::Collective::alltoall && setup.ranks > kMostInAlltoall,
            "alltoall connects every two ranks, and takes up to {}; lower nodes", kMostInAlltoall);
  const proto::accl::Plan root(call, tuning, setup.ranks, call.root);
  const std::uint64_t page_B = setup.memory == software::MemoryKind::gpu ? limits.gpu_page_B : sim::kPage_B;
  const std::uint64_t buffers_B = 2 * sim::round_up<std::uint64_t>(std::max(call.size_B, root.result_B()), page_B);
  refuse_if(setup.memory == software::MemoryKind::gpu && limits.gpus == 0,
            "--memory gpu needs a GPU in every node; add --set gpu.enabled=true on a platform with PCIe");
  refuse_if(setup.memory == software::MemoryKind::gpu && buffers_B > limits.gpu_bar_B,
            "the buffers need {} of the GPU's BAR; lower -s, or raise gpu.bar_size", size_text(buffers_B));
  refuse_if(root.scratch_B() + (setup.memory == software::MemoryKind::card ? buffers_B : 0) >=
                proto::accl_registers::kCardMemory.size_B,
            "the root's scratch memory does not fit the card; lower nic.collectives.window or nic.collectives.segment");
}

void check_collective_sessions(const Design& design, const CollectiveSetup& setup, const proto::accl::Tuning& tuning) {
  for (proto::accl::Rank rank = 0; setup.uses_tcp && rank < setup.ranks; ++rank) {
    const std::uint32_t sessions = design.nodes[rank].params.find<tcp::OffloadConfig>()->engine.sessions;
    std::set<proto::accl::Rank> peers;
    for (std::size_t row = 0; sessions < setup.ranks - 1 && row < setup.calls.size(); ++row) {
      peers.merge(software::partners_in({setup.calls[row], tuning, setup.ranks, rank}).all);
    }
    workloads::refuse_if(peers.size() > sessions, "rank {} needs {} TCP connections; raise nic.tcp.sessions", rank,
                         peers.size());
  }
}

std::unique_ptr<workloads::Workload> make_collective(proto::accl::Collective collective, bool has_root,
                                                     const OffloadOrder& order) {
  const auto [tuning, uses_tcp] = collective_protocol(order.design);
  CollectiveSetup setup{.ranks = static_cast<proto::accl::Rank>(order.design.nodes.size()),
                        .warm_up = order.request.warm_up.value_or(0),
                        .memory = order.request.memory,
                        .verify = order.request.verify,
                        .uses_tcp = uses_tcp};
  proto::accl::Call call{collective, choose_collective_algorithm(order, collective)};
  if (has_root) {
    call.root = static_cast<proto::accl::Rank>(
        order.quantity("root", sim::Dimension::count, "0", fmt::format("0..{}", setup.ranks - 1).c_str()));
  }
  choose_collective_calls(order, call, setup);
  choose_collective_transport(order, setup);
  check_collective_memory(order, setup, tuning);
  check_collective_sessions(order.design, setup, tuning);
  order.options["memory"] = sim::split("host|gpu|card", '|').at(static_cast<std::size_t>(setup.memory));
  order.options["warmup"] = std::to_string(setup.warm_up);
  return std::make_unique<workloads::CollectiveBench>(std::move(setup));
}

}  // namespace

}  // namespace nicsim::platforms

nicsim::platforms::OffloadSystem nicsim::accl::workload_kinds() {
  using namespace platforms;
  OffloadSystem system;
  system.options = {{"algorithm", "NAME", "Of a collective: auto, ring, tree or flat (auto)"},
                    {"root", "RANK", "Of broadcast, scatter, gather and reduce (0)"}};
  using enum proto::accl::Collective;
  const auto add = [&](proto::accl::Collective collective, const char* name, const char* description) {
    const bool has_root = collective >= broadcast && collective <= reduce;
    system.workloads.push_back(
        {name, description,
         fmt::format("iters duration verify warmup algorithm mtu qp-timeout retry_count{}{}",
                     collective == barrier ? "" : " size all memory", has_root ? " root" : ""),
         std::bind_front(make_collective, collective, has_root),
         [](const std::string& /*operand*/) { return Design::Needs{{"nic.collectives.enabled", "true"}}; }});
  };
  add(sendrecv, "sendrecv", "Collective: each rank sends its vector to the next");
  add(broadcast, "broadcast", "Collective: every rank gets the root's vector");
  add(scatter, "scatter", "Collective: each rank gets its block of the root's vector");
  add(gather, "gather", "Collective: the root gets a block from each rank");
  add(reduce, "reduce", "Collective: the root gets the sum of all vectors");
  add(allgather, "allgather", "Collective: every rank gets a block from each");
  add(reduce_scatter, "reduce_scatter", "Collective: each rank gets its block of the sum");
  add(allreduce, "allreduce", "Collective: every rank gets the sum");
  add(alltoall, "alltoall", "Collective: each rank gets its block of every vector");
  add(barrier, "barrier", "Collective: no rank returns before all have called");
  return system;
}
