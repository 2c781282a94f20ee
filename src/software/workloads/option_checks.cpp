#include "software/workloads/option_checks.h"

#include <map>

#include "proto/device/ernic_registers.h"
#include "software/verbs/device.h"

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

}  // namespace

void fit_to_ernic(const Limits& limits, Options& options) {
  std::uint64_t sides = 0;
  for (const auto& [node, its_sides] : sides_by_node(options)) {
    const std::uint32_t highest = limits.ernic_qps.at(node);
    refuse_if(options.memory == MemoryKind::card && highest == 0, "--memory card needs nic.model=ernic on both nodes");
    refuse_if(highest > 0 && sim::divide_up<std::size_t>(options.qps, options.nics.size()) * its_sides >= highest,
              "this ERNIC has {} QPs for RC; use fewer, or raise nic.ernic.qps", highest - 1);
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
            "a source and a destination must fit the 3840MiB that the card has for them; lower -s, -q or --window");
  // Its driver puts a short SEND into the WQE in any case.
  options.inline_B = std::max<std::uint32_t>(options.inline_B, is_send ? sizeof(proto::ernic::Wqe::data) : 0);
}

void check_bar(const Options& options, std::uint64_t needed_B, const Limits& limits) {
  refuse_if(options.memory == MemoryKind::gpu && needed_B > limits.gpu_bar_B,
            "the buffers need {} of the GPU's BAR, which has {}; raise gpu.bar_size, or lower -s, -q or --window",
            size_text(needed_B), size_text(limits.gpu_bar_B));
}

void check_memory(const Options& options, const Limits& limits) {
  const Slots largest = options.slots(options.sizes_B.back());
  refuse_if(largest.per_qp == 0, "--window must hold a message for each QP: at least {}",
            size_text(largest.stride_B * options.qps));
  refuse_if(options.buffer_B() > kLargestBuffer_B + sim::kGiB,
            "the buffers would span {}, and the limit is {}; lower -s or -q", size_text(options.buffer_B()),
            size_text(kLargestBuffer_B));
  const std::uint64_t touched_B =
      std::min(options.buffer_B(), std::min(options.iterations + options.warm_up, largest.per_qp) * options.qps *
                                       (largest.size_B + sim::kPage_B));
  const bool is_two_way =
      options.bidirectional || (options.workload.measures_latency && !proto::fetches(options.operation));
  refuse_if(options.qps * most_sides(options) > kMostQps, "a node would have more than {} QPs; lower -q", kMostQps);
  refuse_if(options.buffer_B() * options.pairs.size() > 4 * kLargestBuffer_B,
            "the buffers of all nodes would span more than {}; lower -s, -q or --window",
            size_text(4 * kLargestBuffer_B));
  refuse_if(touched_B * options.pairs.size() * (is_two_way ? 4 : 2) > kMostResident_B,
            "the buffers would take more than {} of real memory; lower -s, -q, -n or --window",
            size_text(kMostResident_B));
  refuse_if(options.pairs.size() * options.qps * (options.tx_depth + options.rx_depth) > verbs::kMostCqEntries,
            "the queues would hold more than {} requests in all; lower -q, -t or -r", verbs::kMostCqEntries);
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
