#include "workloads/option_checks.h"

#include <algorithm>

#include "config/catalogue.h"
#include "software/verbs/device.h"

namespace nicsim::workloads {
namespace {

constexpr std::uint64_t kMostQps = 65536;

std::uint64_t most_sides(const Options& options) {
  const std::map sides = sides_by_node(options);
  return std::ranges::max_element(sides, {}, [](const auto& node) { return node.second; })->second;
}

/// As in "-s, -q or --window". It leaves out the options whose condition is false.
std::string one_of(std::initializer_list<std::pair<const char*, bool>> options) {
  std::vector<std::string_view> names;
  for (const auto& [name, applies] : options) {
    names.insert(names.end(), applies ? 1 : 0, name);
  }
  const std::string_view last = names.back();
  names.pop_back();
  return fmt::format("{}{}{}", fmt::join(names, ", "), names.empty() ? "" : " or ", last);
}

}  // namespace

std::map<unsigned, std::uint64_t> sides_by_node(const Options& options) {
  std::map<unsigned, std::uint64_t> sides;
  for (const auto& [client, server] : options.pairs) {
    ++sides[client];
    ++sides[server];
  }
  return sides;
}

std::string smaller_buffers(const Options& options) {
  const bool has_window = options.window_B > 0;
  const bool has_size = options.workload.verb != Verb::atomic && (!has_window || options.workload.dma);
  if (has_size && !has_window && options.sizes_B.size() > 1) {
    return options.qps > 1 ? "lower -q, or give -s in place of -a" : "give -s in place of -a";
  }
  return "lower " + one_of({{"-s", has_size && options.sizes_B.size() == 1},
                            {"-q", !has_window && (options.qps > 1 || !has_size)},
                            {"--window", has_window},
                            {"--offset", options.offset_B > 0},
                            {"--threads", options.threads > options.nics.size()}});
}

void fit_to_nics(const Order& order, Options& options) {
  for (const Restriction& restriction : sim::Catalogue<Restriction>::all()) {
    restriction.fit(order, options);
  }
  refuse_if(options.memory == software::MemoryKind::card && !options.has_card_memory,
            "these NICs have no card memory for {}; leave out --memory", options.workload.name);
  refuse_if(options.outstanding_reads > order.facts.max_reads,
            "-o is more than the {} that the NIC allows; lower it, or raise nic.max_reads", order.facts.max_reads);
}

void check_bar(const Options& options, std::uint64_t needed_B, const Facts& facts, const std::string& smaller) {
  constexpr std::uint64_t kLargestBar_B = 256 * sim::kGiB;
  refuse_if(options.memory == software::MemoryKind::gpu && needed_B > facts.gpu_bar_B,
            "the buffers need {} of the GPU's BAR, which has {}; {}{}", size_text(needed_B), size_text(facts.gpu_bar_B),
            needed_B <= kLargestBar_B ? "raise gpu.bar_size, or " : "", smaller);
}

void check_memory(const Options& options, const Facts& facts) {
  const Slots largest = options.slots(options.sizes_B.back());
  refuse_if(options.buffer_B() > kLargestBuffer_B + sim::kGiB, "the buffers would span {}, and the limit is {}; {}",
            size_text(options.buffer_B()), size_text(kLargestBuffer_B), smaller_buffers(options));
  // What is queued when a term ends is sent too.
  const std::uint64_t messages = options.iterations == kEndless
                                     ? most_messages(kEndless, options.duration, largest.size_B) +
                                           (std::uint64_t{options.qps} * (options.tx_depth + 1))
                                     : options.iterations * options.qps;
  const std::uint64_t touched_B =
      std::min(options.buffer_B(), std::min(messages + (options.warm_up * options.qps), largest.per_qp * options.qps) *
                                       (largest.size_B + sim::kPage_B));
  const bool is_two_way =
      options.bidirectional || (options.workload.measures_latency && !proto::fetches(options.operation));
  refuse_if(options.qps * most_sides(options) > kMostQps, "a node would have more than {} QPs; lower -q", kMostQps);
  refuse_if(options.buffer_B() * options.pairs.size() > 4 * kLargestBuffer_B,
            "the buffers of all nodes would span more than {}; {}", size_text(4 * kLargestBuffer_B),
            smaller_buffers(options));
  refuse_if(touched_B * options.pairs.size() * (is_two_way ? 4 : 2) > kMostResident_B,
            "the buffers would take more than {} of real memory; {}", size_text(kMostResident_B),
            smaller_buffers(options));
  refuse_if(options.pairs.size() * options.qps * (options.tx_depth + options.rx_depth) > verbs::kMostCqEntries,
            "the queues would hold more than {} requests in all; lower {}", verbs::kMostCqEntries,
            one_of({{"-q", true}, {"-t", true}, {"-r", proto::uses_receive(options.operation)}}));
  std::uint64_t in_bar_B = 0;
  for (std::uint32_t thread = 0; thread < options.threads; ++thread) {
    in_bar_B +=
        2 * most_sides(options) * sim::round_up<std::uint64_t>(options.share_of(thread).buffer_B(), facts.gpu_page_B);
  }
  check_bar(options, in_bar_B, facts, smaller_buffers(options));
  refuse_if(options.workload.verb == Verb::atomic && options.offset_B % proto::kAtomic_B != 0,
            "an atomic needs an --offset that is a multiple of 8");
}

}  // namespace nicsim::workloads
