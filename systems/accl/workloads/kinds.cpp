#include "systems/accl/workloads/kinds.h"

#include <set>

#include "models/ports/byte_streams.h"
#include "systems/accl/formats/registers.h"
#include "systems/accl/offload.h"
#include "systems/accl/workloads/collective_bench.h"
#include "workloads/common_options.h"

namespace nicsim::accl {
namespace {

namespace option = workloads::option;
using proto::accl::Collective;
using workloads::Option;
using workloads::Order;
using workloads::refuse_if;
using workloads::size_text;
using CollectiveSetup = CollectiveBench::Setup;

constexpr Option kAlgorithm{"algorithm", Option::Type::choice, "auto", proto::accl::kAlgorithmNames,
                            "How the ranks exchange data"};
constexpr Option kRoot{"root", Option::Type::count, "0", "0..1023", "The rank that is the root"};

/// The tuning that all ranks agree on, and whether they use TCP.
std::pair<proto::accl::Tuning, bool> collective_protocol(const workloads::Facts& facts) {
  std::optional<std::pair<proto::accl::Tuning, bool>> agreed;
  for (unsigned node = 0; node < facts.network.nodes; ++node) {
    const auto* config = facts.find<OffloadConfig>(node);
    refuse_if(config == nullptr, "every node is a rank; leave out nic.collectives.enabled");
    const std::pair own{config->engine.tuning, facts.find<byte_streams::Capacity>(node) != nullptr};
    refuse_if(
        agreed.value_or(own) != own,
        "the ranks must agree on nic.tcp.enabled, and on eager_limit, rx_buffers, rx_buffer_size, segment and window "
        "of nic.collectives; set them for all nodes");
    agreed = own;
  }
  return agreed.value();
}

proto::accl::Algorithm choose_collective_algorithm(Order& order, Collective collective) {
  using proto::accl::Algorithm;
  const auto chosen = order.choice<Algorithm>(kAlgorithm);
  std::vector offered = sim::split(proto::accl::kAlgorithmNames, '|');
  std::erase_if(offered, [&](const std::string& name) {
    return !offers(collective, static_cast<Algorithm>(sim::parse_choice(name, proto::accl::kAlgorithmNames)));
  });
  refuse_if(!offers(collective, chosen), "--algorithm: this collective has no {}; choose from {}",
            order.record["algorithm"], fmt::join(offered, ", "));
  return chosen;
}

void choose_collective_calls(Order& order, proto::accl::Call call, CollectiveSetup& setup) {
  constexpr std::uint64_t kUsualIterations = 20;
  constexpr std::uint64_t kUsualTraffic_B = 4 * sim::kMiB;
  refuse_if(order.given(option::kSize) == 0U, "-s 0 moves nothing; raise it, or run barrier");
  for (const std::uint32_t size_B :
       read_sizes(order, call.collective == Collective::barrier ? std::optional(0U) : std::nullopt)) {
    call.size_B = size_B;
    setup.calls.push_back(call);
    setup.iterations.push_back(
        order.iterations(std::clamp<std::uint64_t>(kUsualTraffic_B / std::max(1U, size_B), 1, kUsualIterations)));
  }
  order.note(option::kIterations, workloads::with_commas(setup.iterations));
}

void choose_collective_transport(Order& order, CollectiveSetup& setup) {
  if (setup.uses_tcp) {
    refuse_if(order.has(option::kMtu) || order.has(option::kTimeout) || order.has(option::kRetries),
              "the collectives go over TCP here, which has no QPs; leave out -m, -u and --retry_count");
    return;
  }
  verbs::QpAttributes& attributes = setup.attributes;
  attributes.mtu_B = read_path_mtu(order);
  attributes.timeout = order.number<std::uint8_t>(option::kTimeout);
  attributes.retry_count = order.number<std::uint8_t>(option::kRetries);
  attributes.max_reads = attributes.max_remote_reads = 1;
  attributes.min_rnr_timer = 1;
}

void check_collective_memory(const workloads::Facts& facts, const CollectiveSetup& setup,
                             const proto::accl::Tuning& tuning) {
  constexpr std::uint64_t kMostInAll_B = 4 * sim::kGiB;
  constexpr unsigned kMostInAlltoall = 128;
  const proto::accl::Call& call = setup.calls.back();
  refuse_if(std::uint64_t{call.size_B} * setup.ranks > kMostInAll_B,
            "the vectors of all ranks together may have {}; lower -s or nodes", size_text(kMostInAll_B));
  refuse_if(call.collective == Collective::alltoall && setup.ranks > kMostInAlltoall,
            "alltoall connects every two ranks, and takes up to {}; lower nodes", kMostInAlltoall);
  const proto::accl::Plan root(call, tuning, setup.ranks, call.root);
  const std::uint64_t page_B = setup.memory == software::MemoryKind::gpu ? facts.gpu_page_B : sim::kPage_B;
  const std::uint64_t buffers_B = 2 * sim::round_up<std::uint64_t>(std::max(call.size_B, root.result_B()), page_B);
  refuse_if(setup.memory == software::MemoryKind::gpu && facts.gpus == 0,
            "--memory gpu needs a GPU in every node; add --set gpu.enabled=true on a platform with PCIe");
  refuse_if(setup.memory == software::MemoryKind::gpu && buffers_B > facts.gpu_bar_B,
            "the buffers need {} of the GPU's BAR; lower -s, or raise gpu.bar_size", size_text(buffers_B));
  refuse_if(root.scratch_B() + (setup.memory == software::MemoryKind::card ? buffers_B : 0) >=
                proto::accl_registers::kCardMemory.size_B,
            "the root's scratch memory does not fit the card; lower nic.collectives.window or nic.collectives.segment");
}

void check_collective_sessions(const workloads::Facts& facts, const CollectiveSetup& setup,
                               const proto::accl::Tuning& tuning) {
  for (proto::accl::Rank rank = 0; setup.uses_tcp && rank < setup.ranks; ++rank) {
    const std::uint32_t sessions = facts.find<byte_streams::Capacity>(rank)->sessions;
    std::set<proto::accl::Rank> peers;
    for (std::size_t row = 0; sessions < setup.ranks - 1 && row < setup.calls.size(); ++row) {
      peers.merge(software::partners_in({setup.calls[row], tuning, setup.ranks, rank}).all);
    }
    refuse_if(peers.size() > sessions, "rank {} needs {} TCP connections; raise nic.tcp.sessions", rank, peers.size());
  }
}

std::unique_ptr<workloads::Workload> make_collective(Collective collective, bool has_root, Order& order) {
  const auto [tuning, uses_tcp] = collective_protocol(order.facts);
  CollectiveSetup setup{.ranks = static_cast<proto::accl::Rank>(order.facts.network.nodes),
                        .warm_up = order.number(option::kWarmUp),
                        .memory = order.choice<software::MemoryKind>(option::kMemory),
                        .verify = order.has(option::kVerify),
                        .uses_tcp = uses_tcp};
  proto::accl::Call call{collective, choose_collective_algorithm(order, collective)};
  call.root = has_root ? order.number<proto::accl::Rank>(kRoot) : call.root;
  refuse_if(call.root >= setup.ranks, "--root: '{}' is out of range; choose from 0 to {}", call.root, setup.ranks - 1);
  choose_collective_calls(order, call, setup);
  choose_collective_transport(order, setup);
  check_collective_memory(order.facts, setup, tuning);
  check_collective_sessions(order.facts, setup, tuning);
  order.claim("each node", "collective engine", "run one collective at a time");
  for (unsigned node = 0; uses_tcp && node < setup.ranks; ++node) {
    order.claim(fmt::format("node{}", node), "TCP engine", "the collectives go over TCP here, so run them apart");
  }
  return std::make_unique<CollectiveBench>(std::move(setup));
}

workloads::Kind collective_kind(Collective collective, const char* name, const char* description) {
  using enum Collective;
  const bool has_root =
      collective == broadcast || collective == scatter || collective == gather || collective == reduce;
  std::vector<Option> options;
  append(options, {option::kSize.with("64KiB", "Bytes in a vector"), option::kAllSizes, option::kMemory},
         collective != barrier);
  append(options, {option::kIterations.with("", "Calls to make (20, or as many as move 4MiB)"), option::kDuration,
                   option::kWarmUp.with("0", "Calls that come first, and count in no result"), kAlgorithm,
                   option::kVerify.with("", "Check the result of every call, and not just that of the last"),
                   option::kMtu, option::kTimeout, option::kRetries});
  append(options, {kRoot}, has_root);
  return {
      .name = name,
      .description = description,
      .options = options,
      .make = std::bind_front(make_collective, collective, has_root),
      .needs = [](const auto& /*line*/) { return std::vector<workloads::Need>{{"nic.collectives.enabled", "true"}}; }};
}

}  // namespace

std::vector<workloads::Kind> workload_kinds() {
  using enum Collective;
  return {collective_kind(sendrecv, "sendrecv", "Collective: each rank sends its vector to the next"),
          collective_kind(broadcast, "broadcast", "Collective: every rank gets the root's vector"),
          collective_kind(scatter, "scatter", "Collective: each rank gets its block of the root's vector"),
          collective_kind(gather, "gather", "Collective: the root gets a block from each rank"),
          collective_kind(reduce, "reduce", "Collective: the root gets the sum of all vectors"),
          collective_kind(allgather, "allgather", "Collective: every rank gets a block from each"),
          collective_kind(reduce_scatter, "reduce_scatter", "Collective: each rank gets its block of the sum"),
          collective_kind(allreduce, "allreduce", "Collective: every rank gets the sum"),
          collective_kind(alltoall, "alltoall", "Collective: each rank gets its block of every vector"),
          collective_kind(barrier, "barrier", "Collective: no rank returns before all have called")};
}

}  // namespace nicsim::accl
