#include "systems/card/workloads/plan.h"

#include <bit>
#include <map>
#include <set>

#include "workloads/common_options.h"

namespace nicsim::card {
namespace {

namespace option = workloads::option;
using workloads::Option;
using workloads::Order;
using workloads::refuse_if;
using workloads::size_text;

constexpr std::uint32_t kLongestCardAccess_B = 4096;

constexpr Option kWhichMemory{"memory", Option::Type::text, "", "hbm|ddr",
                              "The memory under test (hbm if the card has it)"};
constexpr Option kDirection{"op", Option::Type::text, "read", "read|write", "What the ports do"};
constexpr Option kPorts{"ports", Option::Type::text, "0", "PORT,...", "The memory's ports to use, as in 0-31"};
constexpr Option kReach{"reach", Option::Type::text, "", "CHANNEL,...",
                        "The channel that all those ports reach, or one for each (its own)"};
constexpr Option kSpacing{"spacing", Option::Type::size, "", "0..16GiB",
                          "The distance between the starts of ports that share a channel (they divide it)"};

/// Which of `words` the user gave, if any.
std::optional<std::string> given_word(const Order& order, const Option& option, std::string_view words) {
  return order.parsed(
      option, [&](const std::string& text) { return sim::split(words, '|').at(sim::parse_choice(text, words)); });
}

CardPlan choose_memory(Order& order) {
  const auto* card = order.facts.find<Memories>(0);
  refuse_if(card == nullptr || (!card->hbm && !card->ddr),
            "{} has no card with HBM or DDR4 behind memory ports; run this on u280{}", order.facts.platform,
            order.facts.has_nics ? ", or add --set hbm.enabled=true" : "");
  const std::string word = given_word(order, kWhichMemory, "host|gpu|card|hbm|ddr|hbm2|ddr4").value_or("card");
  refuse_if(word == "host" || word == "gpu", "--memory {}: mem_bw and mem_lat run on the card; give hbm or ddr", word);
  const std::string name = word != "card" ? word.substr(0, 3) : card->hbm ? "hbm" : "ddr";
  const std::optional<Config>& config = name == "hbm" ? card->hbm : card->ddr;
  refuse_if(!config, "--memory {0}: the card has none; add --set {0}.enabled=true", name);
  return {config.value(), order.note(kWhichMemory, name)};
}

void choose_streams(Order& order, CardPlan& plan) {
  plan.ports = given_list(order, kPorts, "port", "0..127");
  plan.ports.resize(std::max<std::size_t>(1, plan.ports.size()));
  const std::vector targets = order.has(kReach) ? given_list(order, kReach, "channel", "0..127") : plan.ports;
  refuse_if(std::set(plan.ports.begin(), plan.ports.end()).size() < plan.ports.size(), "--ports names a port twice");
  refuse_if(plan.measures_latency && plan.ports.size() > 1, "mem_lat takes one port in --ports");
  refuse_if(targets.size() != 1 && targets.size() != plan.ports.size(),
            "--reach takes one channel, or one for each of the {} in --ports", plan.ports.size());
  refuse_if(std::max(std::ranges::max(plan.ports), std::ranges::max(targets)) >= plan.memory.dram.channels,
            "{0} has ports and channels from 0 to {1}; change --ports or --reach, or raise {0}.channels",
            plan.memory_name, plan.memory.dram.channels - 1);
  const std::string direction = given_word(order, kDirection, "store|load|atomic|write|read").value_or("read");
  const bool writes = direction == "write" || direction == "store";
  const bool does_both = order.flag(option::kBidirectional);
  refuse_if(direction == "atomic", "a card's memory has no atomics; give --op read or --op write");
  refuse_if(order.has(kDirection) && does_both, "-b reads and writes; leave out --op");
  std::vector<unsigned> channels;
  for (const unsigned port : plan.ports) {
    const unsigned channel = channels.emplace_back(targets[channels.size() % targets.size()]);
    refuse_if(channel != port && !plan.memory.crossbar, "port {} reaches only its own channel; {}", port,
              plan.memory.dram.standard == memory::Standard::hbm2
                  ? "add --set " + plan.memory_name + ".switch.enabled=true"
                  : "leave out --reach");
    plan.streams.push_back({port, channel, writes});
    if (does_both) {
      plan.streams.push_back({port, channel, true});
    }
  }
  order.note(kPorts, workloads::with_commas(plan.ports));
  order.note(kReach, workloads::with_commas(channels));
  order.note(kDirection, writes ? "write" : "read");
}

void place_streams(Order& order, CardPlan& plan) {
  const std::uint64_t channel_B = plan.memory.dram.channel_B();
  std::map<unsigned, std::uint64_t> sharers;
  std::uint64_t most_sharers = 0;
  for (const CardStream& stream : plan.streams) {
    most_sharers = std::max(most_sharers, ++sharers[stream.channel]);
  }
  refuse_if(order.has(kSpacing) && most_sharers == 1,
            "--spacing needs ports that share a channel, or -b; leave it out");
  const std::uint64_t share_B = std::bit_floor(channel_B / most_sharers);
  plan.spacing_B = order.number(kSpacing, std::max(share_B, order.given(option::kWindow).value_or(0)));
  plan.window_B = order.number(option::kWindow, std::min(share_B, 256 * sim::kMiB));
  for (const auto& [name, value_B] : {std::pair{"-s", std::uint64_t{plan.size_B}},
                                      {"--stride", plan.stride_B},
                                      {"--window", plan.window_B},
                                      {"--spacing", plan.spacing_B}}) {
    refuse_if(value_B % CardPlan::kGrain_B != 0, "{} must be a multiple of {} B", name, CardPlan::kGrain_B);
  }
  refuse_if(plan.window_B < plan.size_B, "--window must hold an access: at least {}", size_text(plan.size_B));
  refuse_if(((most_sharers - 1) * plan.spacing_B) + plan.window_B > channel_B, "a channel has {}{}; lower --window{}",
            size_text(channel_B), most_sharers > 1 ? fmt::format(" for {} working sets", most_sharers) : "",
            order.has(kSpacing) ? " or --spacing" : "");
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
      keeps_to_window ? window_B : ((stream.channel + 1) * memory.dram.channel_B()) - stream.start.value;
  return stream.start + std::min(access * stride_B % window_B, room_B - size_B);
}

std::vector<Option> card_options(bool measures_latency) {
  std::vector options = {
      option::kSize.with(measures_latency ? "" : "64",
                         measures_latency ? "Bytes in a burst (one beat)" : "Bytes in a burst"),
      option::kIterations.with(measures_latency ? "1000" : "50000", "Bursts of each port"),
      option::kStride.with("", "The step from one burst to the next (-s)"),
      option::kWindow.with("", "The working set of each port (its share of the channel, up to 256MiB)"),
      kWhichMemory,
      kDirection,
      kPorts,
      kReach,
      option::kAlwaysVerified};
  append(options,
         {option::kDuration, option::kTxDepth.with("128", "Bursts in flight"),
          option::kBidirectional.with("", "Each port reads and writes"), kSpacing},
         !measures_latency);
  return options;
}

CardPlan plan_for_card(Order& order, bool measures_latency) {
  CardPlan plan = choose_memory(order);
  plan.measures_latency = measures_latency;
  plan.size_B = order.number<std::uint32_t>(
      option::kSize, measures_latency ? std::optional(plan.memory.dram.column_B()) : std::nullopt);
  refuse_if(plan.size_B == 0 || plan.size_B > kLongestCardAccess_B, "a burst has from {} to {} B; change -s",
            CardPlan::kGrain_B, kLongestCardAccess_B);
  plan.stride_B = order.number(option::kStride, plan.size_B);
  plan.iterations = order.iterations();
  plan.depth =
      order.note(option::kTxDepth, std::min(plan.iterations, measures_latency ? 1 : order.number(option::kTxDepth)));
  check_samples(order, measures_latency);
  choose_streams(order, plan);
  place_streams(order, plan);
  const std::uint64_t touched_B = workloads::most_messages(plan.iterations, order.duration, plan.size_B) *
                                  std::min(plan.stride_B, 2 * std::uint64_t{sim::kPage_B});
  refuse_if(plan.streams.size() * std::min(plan.window_B, touched_B) > workloads::kMostResident_B,
            "the working sets would take more than {} of real memory; lower {} or --window",
            size_text(workloads::kMostResident_B), workloads::length_option(order.duration));
  refuse_if(plan.streams.size() * plan.depth * plan.size_B > sim::kGiB,
            "the requests in flight would take more than 1GiB of real memory; lower -t");
  return plan;
}

}  // namespace nicsim::card
