#include "workloads/option_checks.h"

#include <map>

#include "software/verbs/device.h"
#include "systems/ernic/formats/registers.h"

namespace nicsim::workloads {
namespace {

using proto::Service;
using software::MemoryKind;

/// By node: how many clients and servers it has.
std::map<unsigned, std::uint64_t> sides_by_node(const Options& options) {
  std::map<unsigned, std::uint64_t> sides;
  for (const auto& [client, server] : options.pairs) {
    ++sides[client];
    ++sides[server];
  }
  return sides;
}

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

/// What would make its buffers smaller, of the options that this workload takes.
std::string smaller_buffers(const Options& options) {
  const WorkloadInfo& workload = options.workload;
  if (workload.name == "replay") {
    return "use smaller offsets in the trace";
  }
  if (workload.family == Family::udp) {
    return "lower -s, -r or --channels";
  }
  const bool has_window = options.window_B > 0;
  const bool has_size = workload.verb != Verb::atomic && workload.name != "flows" && (!has_window || workload.dma);
  if (has_size && !has_window && options.sizes_B.size() > 1) {
    return options.qps > 1 ? "lower -q, or give -s in place of -a" : "give -s in place of -a";
  }
  return "lower " + one_of({{"-s", has_size && options.sizes_B.size() == 1},
                            {"-q", !has_window && (options.qps > 1 || !has_size)},
                            {"--window", has_window},
                            {"--offset", options.offset_B > 0},
                            {"--threads", options.threads > options.nics.size()}});
}

}  // namespace

std::uint64_t most_messages(std::uint64_t iterations, std::optional<sim::Time> duration, std::uint64_t size_B) {
  constexpr std::uint64_t kBytesPerNs = 100, kShortest_B = 200;
  if (iterations != kEndless || !duration) {
    return iterations;
  }
  const auto duration_ns = static_cast<std::uint64_t>(sim::to_ns(*duration));
  return std::min(kEndless, 1 + (duration_ns * kBytesPerNs / std::max(size_B, kShortest_B)));
}

void check_window(std::uint64_t window_B, std::uint64_t needed_B, std::string_view content, std::string_view smaller) {
  refuse_if(needed_B > kLargestBuffer_B, "--window must hold {}, which is {}, and may be at most {}; {}", content,
            size_text(needed_B), size_text(kLargestBuffer_B), smaller);
  refuse_if(window_B < needed_B, "--window must hold {}: at least {}", content, size_text(needed_B));
}

void fit_to_ernic(const Limits& limits, Options& options) {
  constexpr std::uint32_t kHighestErnicQp = 255;
  const bool suits_card = options.service == Service::rc && !options.on_demand &&
                          (options.workload.verb == Verb::write || options.workload.verb == Verb::read);
  std::uint64_t sides = 0;
  for (const auto& [node, its_sides] : sides_by_node(options)) {
    const std::uint32_t highest = limits.ernic_qps.at(node);
    refuse_if(options.memory == MemoryKind::card && highest == 0, "--memory card needs nic.model=ernic on both nodes{}",
              suits_card ? "" : ", which cannot run this workload there; leave out --memory");
    const std::uint64_t needed = sim::divide_up<std::size_t>(options.qps, options.nics.size()) * its_sides;
    refuse_if(highest > 0 && needed >= highest, "this ERNIC has {} QPs for RC, and node{} needs {}; use fewer{}",
              highest - 1, node, needed, needed < kHighestErnicQp ? ", or raise nic.ernic.qps" : "");
    sides = std::max(sides, highest > 0 ? its_sides : 0);
  }
  if (sides == 0) {
    return;
  }
  const bool is_send = options.workload.verb == Verb::send;

  refuse_if(options.workload.verb == Verb::atomic, "an ERNIC has no atomics, so it cannot run {}",
            options.workload.name);
  refuse_if(options.service != Service::rc, "an ERNIC has only RC; leave out -c");
  refuse_if(options.on_demand, "an ERNIC has no paging on demand; leave out --odp");
  refuse_if(options.sizes_B.back() > proto::ernic::kLongestTransfer_B,
            "an ERNIC moves at most 8MiB in a request; lower -s");
  refuse_if(is_send && options.sizes_B.front() == 0, "an ERNIC has no SEND of 0 B; raise -s");
  refuse_if(is_send && options.memory != MemoryKind::host,
            "an ERNIC's driver copies what it receives, so SEND needs --memory host");
  refuse_if(sides * 2 * options.regions * options.threads > proto::ernic::kRegions,
            "an ERNIC has {} regions, and each thread has two buffers to register; lower --regions or --threads",
            proto::ernic::kRegions);
  refuse_if(options.memory == MemoryKind::card &&
                options.buffer_B() * 2 * sides > proto::ernic::kCardMemory.size_B - sim::kGiB / 4,
            "a source and a destination must fit the 3840MiB that the card has for them; {}", smaller_buffers(options));
  // Its driver puts a short SEND into the WQE in any case.
  options.inline_B = std::max<std::uint32_t>(options.inline_B, is_send ? sizeof(proto::ernic::Wqe::data) : 0);
}

void check_bar(const Options& options, std::uint64_t needed_B, const Limits& limits) {
  constexpr std::uint64_t kLargestBar_B = 256 * sim::kGiB;
  refuse_if(options.memory == MemoryKind::gpu && needed_B > limits.gpu_bar_B,
            "the buffers need {} of the GPU's BAR, which has {}; {}{}", size_text(needed_B),
            size_text(limits.gpu_bar_B), needed_B <= kLargestBar_B ? "raise gpu.bar_size, or " : "",
            smaller_buffers(options));
}

void check_memory(const Options& options, const Limits& limits) {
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
        2 * most_sides(options) * sim::round_up<std::uint64_t>(options.share_of(thread).buffer_B(), limits.gpu_page_B);
  }
  check_bar(options, in_bar_B, limits);
  refuse_if(options.workload.verb == Verb::atomic && options.offset_B % proto::kAtomic_B != 0,
            "an atomic needs an --offset that is a multiple of 8");
}

}  // namespace nicsim::workloads
