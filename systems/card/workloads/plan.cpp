#include "systems/card/workloads/plan.h"

#include <bit>
#include <set>

#include "workloads/option_checks.h"

namespace nicsim::workloads {
namespace {

constexpr std::uint32_t kLongestCardAccess_B = 4096;

void choose_streams(const Request& request, CardPlan& plan) {
  const CardFacts& memory = plan.memory;
  plan.ports = request.ports.empty() ? std::vector{0U} : request.ports;
  const std::vector<unsigned>& targets = request.targets.empty() ? plan.ports : request.targets;
  refuse_if(std::set(plan.ports.begin(), plan.ports.end()).size() < plan.ports.size(), "--ports names a port twice");
  refuse_if(plan.measures_latency && plan.ports.size() > 1, "mem_lat takes one port in --ports");
  refuse_if(targets.size() != 1 && targets.size() != plan.ports.size(),
            "--reach takes one channel, or one for each of the {} in --ports", plan.ports.size());
  refuse_if(std::max(std::ranges::max(plan.ports), std::ranges::max(targets)) >= memory.channels,
            "{0} has ports and channels from 0 to {1}; change --ports or --reach, or raise {0}.channels", memory.name,
            memory.channels - 1);
  refuse_if(request.verb == Verb::atomic, "a card's memory has no atomics; give --op read or --op write");
  refuse_if(request.verb && request.bidirectional, "-b reads and writes; leave out --op");
  for (std::size_t i = 0; i < plan.ports.size(); ++i) {
    const unsigned channel = targets[i % targets.size()];
    refuse_if(channel != plan.ports[i] && !memory.has_switch, "port {} reaches only its own channel; {}", plan.ports[i],
              memory.may_have_switch ? "add --set " + memory.name + ".switch.enabled=true" : "leave out --reach");
    plan.streams.push_back({plan.ports[i], channel, request.verb == Verb::write});
    if (request.bidirectional) {
      plan.streams.push_back({plan.ports[i], channel, true});
    }
  }
}

void place_streams(const Request& request, CardPlan& plan) {
  const std::uint64_t channel_B = plan.memory.channel_B;
  std::map<unsigned, std::uint64_t> sharers;
  std::uint64_t most_sharers = 0;
  for (const CardStream& stream : plan.streams) {
    most_sharers = std::max(most_sharers, ++sharers[stream.channel]);
  }
  refuse_if(request.spacing_B && most_sharers == 1, "--spacing needs ports that share a channel, or -b; leave it out");
  const std::uint64_t share_B = std::bit_floor(channel_B / most_sharers);
  plan.spacing_B = request.spacing_B.value_or(std::max(share_B, request.window_B.value_or(0)));
  plan.window_B = request.window_B.value_or(std::min(share_B, 256 * sim::kMiB));
  for (const auto& [option, value_B] : {std::pair{"-s", std::uint64_t{plan.size_B}},
                                        {"--stride", plan.stride_B},
                                        {"--window", plan.window_B},
                                        {"--spacing", plan.spacing_B}}) {
    refuse_if(value_B % CardPlan::kGrain_B != 0, "{} must be a multiple of {} B", option, CardPlan::kGrain_B);
  }
  refuse_if(plan.window_B < plan.size_B, "--window must hold an access: at least {}", size_text(plan.size_B));
  refuse_if(((most_sharers - 1) * plan.spacing_B) + plan.window_B > channel_B, "a channel has {}{}; lower --window{}",
            size_text(channel_B), most_sharers > 1 ? fmt::format(" for {} working sets", most_sharers) : "",
            request.spacing_B ? " or --spacing" : "");
  refuse_if(most_sharers > 1 && plan.streams.back().is_write && plan.spacing_B < plan.window_B,
            "writes need a working set of their own, for their data to be checked; raise --spacing or lower --window");
  sharers.clear();
  for (CardStream& stream : plan.streams) {
    stream.start = {(stream.channel * channel_B) + (sharers[stream.channel]++ * plan.spacing_B)};
  }
}

}  // namespace

sim::PhysicalAddress CardPlan::address_of(const CardStream& stream, std::uint64_t access) const {
  // Reads may spill into the next working set. Writes would spoil it.
  const bool keeps_to_window = streams.back().is_write;
  const std::uint64_t room_B =
      keeps_to_window ? window_B : ((stream.channel + 1) * memory.channel_B) - stream.start.value;
  return stream.start + std::min(access * stride_B % window_B, room_B - size_B);
}

std::map<std::string, std::string> CardPlan::describe() const {
  const bool does_both = streams.size() > ports.size();
  std::vector<unsigned> targets;
  for (std::size_t i = 0; i < streams.size(); i += does_both ? 2 : 1) {
    targets.push_back(streams[i].channel);
  }
  return {{"memory", memory.name},
          {"ports", fmt::to_string(fmt::join(ports, ","))},
          {"reach", fmt::to_string(fmt::join(targets, ","))},
          {"op", streams.front().is_write ? "write" : "read"},
          {"bidirectional", fmt::to_string(does_both)},
          {"size", std::to_string(size_B)},
          {"stride", std::to_string(stride_B)},
          {"window", std::to_string(window_B)},
          {"spacing", std::to_string(spacing_B)},
          {"iters", std::to_string(iterations)},
          {"tx-depth", std::to_string(depth)}};
}

std::vector<std::string> card_options_of(const WorkloadInfo& workload) {
  // The data is always checked.
  std::vector<std::string> options =
      sim::split("--size --iters --stride --window --memory --op --ports --reach --verify", ' ');
  if (!workload.measures_latency) {
    options.insert(options.end(), {"--duration", "--tx-depth", "--bidirectional", "--spacing"});
  }
  return options;
}

CardPlan plan_for_card(const WorkloadInfo& workload, const Request& request, const CardFacts& memory) {
  CardPlan plan{memory, workload.measures_latency};
  const std::uint64_t size_B = request.size_B.value_or(plan.measures_latency ? memory.beat_B : sim::kCacheLine_B);
  refuse_if(size_B == 0 || size_B > kLongestCardAccess_B, "a burst has from {} to {} B; change -s", CardPlan::kGrain_B,
            kLongestCardAccess_B);
  plan.size_B = static_cast<std::uint32_t>(size_B);
  plan.stride_B = request.stride_B.value_or(size_B);
  plan.iterations = request.iterations_or(plan.measures_latency ? 1000 : 50000);
  plan.duration = request.duration;
  plan.depth = std::min(plan.iterations, plan.measures_latency ? 1 : request.tx_depth.value_or(128));
  refuse_if(plan.measures_latency && plan.iterations > kMostLatencySamples,
            "a latency workload keeps every sample, and takes at most -n {}", kMostLatencySamples);
  choose_streams(request, plan);
  place_streams(request, plan);
  const std::uint64_t touched_B =
      most_messages(plan.iterations, plan.duration, size_B) * std::min(plan.stride_B, 2 * std::uint64_t{sim::kPage_B});
  refuse_if(plan.streams.size() * std::min(plan.window_B, touched_B) > kMostResident_B,
            "the working sets would take more than {} of real memory; lower {} or --window", size_text(kMostResident_B),
            length_option(plan.duration));
  refuse_if(plan.streams.size() * plan.depth * size_B > sim::kGiB,
            "the requests in flight would take more than 1GiB of real memory; lower -t");
  return plan;
}

}  // namespace nicsim::workloads
