#include "systems/suet/workloads/plan.h"

#include <set>

#include "systems/suet/formats/commands.h"
#include "workloads/option_checks.h"

namespace nicsim::workloads {
namespace {

constexpr std::uint64_t kMostPairs = 1'048'576;

std::vector<sim::NodePair> all_pairs(WorkloadInfo workload, const Request& request, NodeCount xpus) {
  workload.shape = Shape::permutation;
  const std::vector<sim::NodePair> ring = choose_pairs(workload, request, xpus, 0);
  refuse_if(ring.size() * (ring.size() - 1) > kMostPairs,
            "alltoall takes up to 1,024 XPUs; name them with --from, or run permutation");
  // Each begins with its next neighbour, so that they do not all begin with the same target.
  std::vector<sim::NodePair> pairs;
  for (std::size_t from = 0; from < ring.size(); ++from) {
    for (std::size_t distance = 1; distance < ring.size(); ++distance) {
      pairs.push_back({ring[from].from, ring[(from + distance) % ring.size()].from});
    }
  }
  return pairs;
}

std::vector<std::uint32_t> sizes_of(const WorkloadInfo& workload, const Request& request) {
  refuse_if(request.all_sizes && request.size_B, "give either -s or -a");
  refuse_if(request.size_B == 0U, "a transaction has at least one byte; raise -s");
  if (workload.verb == Verb::atomic) {
    refuse_if(request.size_B.value_or(8) != 8, "the workloads' atomics have 8 B; leave out -s");
    return {sim::Atomic::kWord_B};
  }
  if (!request.all_sizes) {
    return {static_cast<std::uint32_t>(request.size_B.value_or(workload.measures_latency ? 64 : 65536))};
  }
  return all_sizes_up_to(kLargestOfAllSizes_B);
}

/// How many XPUs send and how many are sent to.
std::pair<std::uint64_t, std::uint64_t> count_ends(std::span<const sim::NodePair> pairs) {
  std::set<unsigned> sources, targets;
  for (const auto& [from, to] : pairs) {
    sources.insert(from);
    targets.insert(to);
  }
  return {sources.size(), targets.size()};
}

/// About what the simulator needs for the pages, the transactions and the frames of a round.
std::uint64_t resident_B(const XpuRound& round, std::uint64_t pairs, std::uint64_t sources) {
  constexpr std::uint64_t kPair_B = 2048, kTransaction_B = 1024, kMostInFrames_B = 768 * sim::kKiB;
  const std::uint64_t messages = std::min(round.depth, round.iterations * (pairs / sources));
  const std::uint64_t in_flight_B = std::min<std::uint64_t>(messages * round.size_B, kMostInFlight_B);
  return (pairs * (round.region_B() + kPair_B)) + (sources * (std::min(4 * in_flight_B, kMostInFrames_B) +
                                                              (in_flight_B / round.transaction_B() * kTransaction_B)));
}

/// Enough that the one round trip of a run does not count, as far as the number of XPUs allows.
std::uint64_t usual_iterations(const WorkloadInfo& workload, std::uint64_t size_B, std::uint64_t pairs,
                               std::uint64_t sources) {
  if (workload.measures_latency || workload.shape == Shape::pair) {
    return std::clamp<std::uint64_t>(64 * sim::kMiB / size_B, 16, workload.measures_latency ? 1000 : 500'000);
  }
  const std::uint64_t of_source =
      std::min(std::max(128 * sim::kMiB / sources, 256 * sim::kKiB) / size_B, 1'000'000 / sources);
  return std::max<std::uint64_t>(1, of_source * sources / pairs);
}

XpuRound plan_round(const XpuPlan& plan, const Request& request, std::uint32_t size_B, std::uint64_t sources,
                    std::uint64_t targets) {
  const std::uint64_t pairs = plan.pairs.size();
  XpuRound round{size_B};
  round.iterations = request.iterations_or(usual_iterations(plan.workload, size_B, pairs, sources));
  round.depth = plan.workload.measures_latency
                    ? 1
                    : request.tx_depth.value_or(std::clamp<std::uint64_t>(sim::kMiB / size_B, 2, 8192));
  const std::uint64_t slot_for_all_B = round.stride_B() * (pairs / targets);
  round.slots = plan.window_B > 0 ? plan.window_B / slot_for_all_B
                                  : std::clamp<std::uint64_t>(256 * sim::kKiB / slot_for_all_B, 1, round.iterations);
  if (plan.window_B > 0) {
    check_window(plan.window_B, slot_for_all_B, "a message of each source", "leave out --window");
  }
  const double per_second = static_cast<double>(plan.rate.bps) / 8 / size_B;
  const double of_source =
      plan.duration ? per_second * sim::to_ns(*plan.duration) / 1e9
                    : static_cast<double>(round.iterations) * static_cast<double>(pairs) / static_cast<double>(sources);
  refuse_if((plan.workload.measures_latency || plan.rate.bps > 0) &&
                of_source * static_cast<double>(sources) > kMostLatencySamples,
            "every latency is kept, and the limit is {} in all; lower {}", kMostLatencySamples,
            length_option(plan.duration));
  refuse_if(plan.rate.bps > 0 && !plan.duration && of_source > 1800 * per_second,
            "the messages would take more than half an hour; raise --rate, or lower -n");
  refuse_if(resident_B(round, pairs, sources) > kMostResident_B,
            "the run would take more than {} of real memory; lower -s{}{} or nodes", size_text(kMostResident_B),
            plan.workload.measures_latency ? "" : ", -t", plan.window_B > 0 ? ", --window" : "");
  return round;
}

}  // namespace

std::uint32_t XpuRound::transaction_B() const { return size_B <= proto::suet::kLongestTransaction_B ? size_B : 8192; }

std::map<std::string, std::string> XpuPlan::describe() const {
  const auto joined = [](const auto& items, const auto& text_of) {
    std::vector<std::string> texts;
    std::ranges::transform(items, std::back_inserter(texts), text_of);
    return fmt::to_string(fmt::join(texts, ","));
  };
  const auto of_rounds = [&](auto member) {
    return joined(rounds, [&](const XpuRound& round) { return std::to_string(round.*member); });
  };
  std::map<std::string, std::string> described = {
      {"size", of_rounds(&XpuRound::size_B)},    {"iters", of_rounds(&XpuRound::iterations)},
      {"tx-depth", of_rounds(&XpuRound::depth)}, {"window", std::to_string(window_B)},
      {"offset", std::to_string(offset_B)},      {"rate", std::to_string(rate.bps)}};
  if (workload.shape == Shape::all_to_all) {
    std::set<unsigned> members;
    std::ranges::transform(pairs, std::inserter(members, members.end()), &sim::NodePair::from);
    described["from"] = fmt::to_string(fmt::join(members, ","));
  } else {
    described["pairs"] = joined(pairs, [](sim::NodePair pair) { return fmt::format("{}>{}", pair.from, pair.to); });
  }
  described["op"] = sim::split(kXpuVerbNames, '|')
                        .at(static_cast<std::size_t>(std::ranges::find(kXpuVerbs, workload.verb) - kXpuVerbs.begin()));
  if (workload.verb == Verb::atomic) {
    described["atomic_type"] = is_compare_swap ? "cmp_and_swap" : "fetch_and_add";
  }
  return described;
}

std::vector<std::string> xpu_options_of(const WorkloadInfo& workload) {
  // The data is always checked as it lands.
  std::vector<std::string> options = {"--size", "--iters", "--window", "--offset", "--from", "--verify"};
  const auto add_if = [&](bool holds, std::initializer_list<const char*> more) {
    options.insert(options.end(), holds ? more.begin() : more.end(), more.end());
  };
  add_if(workload.shape == Shape::pair || workload.shape == Shape::incast, {"--to"});
  add_if(workload.shape != Shape::pair, {"--op"});
  add_if(!workload.measures_latency, {"--duration", "--tx-depth", "--rate"});
  add_if(!workload.measures_latency && workload.shape == Shape::pair, {"--bidirectional"});
  options.emplace_back(workload.verb == Verb::atomic ? "--atomic_type" : "--all");
  return options;
}

XpuPlan plan_for_xpus(const WorkloadInfo& workload, const Request& request, NodeCount xpus, std::uint64_t seed) {
  XpuPlan plan{workload,
               workload.shape == Shape::all_to_all ? all_pairs(workload, request, xpus)
                                                   : choose_pairs(workload, request, xpus, seed),
               {},
               request.offset_B.value_or(0),
               request.window_B.value_or(0),
               request.is_compare_swap.value_or(false),
               {request.rate_bps.value_or(0)},
               seed,
               request.duration};
  if (request.bidirectional) {
    plan.pairs.push_back({plan.pairs.front().to, plan.pairs.front().from});
  }
  const auto [sources, targets] = count_ends(plan.pairs);
  for (const std::uint32_t size_B : sizes_of(workload, request)) {
    plan.rounds.push_back(plan_round(plan, request, size_B, sources, targets));
  }
  return plan;
}

}  // namespace nicsim::workloads
