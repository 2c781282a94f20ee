#include "software/workloads/options.h"

#include <fmt/format.h>

#include <map>
#include <numeric>
#include <set>

#include "proto/device/ernic_registers.h"
#include "proto/device/udp_registers.h"
#include "sim/quantity.h"
#include "sim/random.h"
#include "software/verbs/device.h"

namespace nicsim::workloads {
namespace {

using proto::Operation;
using proto::Service;
using software::MemoryKind;

constexpr std::uint64_t kLargestOfAllSizes_B = 8 * sim::kMiB;
constexpr std::uint64_t kLargestBuffer_B = 16 * sim::kGiB;
/// Of real memory, for the pages that a run touches.
constexpr std::uint64_t kMostResident_B = 8 * sim::kGiB;
constexpr std::uint64_t kMostLatencySamples = 10'000'000;
constexpr std::uint64_t kMostRegions = 65536;
constexpr std::uint64_t kMostQps = 65536;

template <class... Arguments>
void refuse_if(bool is_wrong, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (is_wrong) {
    throw sim::InputError(fmt::format(message, std::forward<Arguments>(arguments)...));
  }
}

std::string size_text(std::uint64_t size_B) { return sim::format_quantity(size_B, sim::Dimension::size); }

void refuse_foreign_options(const WorkloadInfo& workload, const Request& request) {
  const Verb verb = workload.verb;
  const bool fetches = verb == Verb::read || verb == Verb::atomic;
  const auto refuse_given = [&](bool is_given, std::string_view option) {
    refuse_if(is_given, "{} does not take {}; leave it out", workload.name, option);
  };
  refuse_if(workload.family != Family::verbs, "{} cannot be part of a scenario", workload.name);
  refuse_given(request.channels.has_value(), "--channels");
  refuse_given(request.rate_bps.has_value(), "--rate");
  refuse_given(workload.name != "flows" && request.load, "--load");
  refuse_given(workload.name != "flows" && request.dialect, "--dialect");
  refuse_given(
      (workload.dma || workload.name == "flows" || workload.name == "replay") && (request.to || !request.from.empty()),
      "--from or --to");
  refuse_given(workload.shape != Shape::pair && (request.bidirectional || request.loopback), "-b or --loopback");
  refuse_given(request.to && (workload.shape == Shape::permutation || request.loopback), "--to here");
  if (workload.measures_latency) {
    refuse_given(request.qps > 1U, "-q");
    refuse_given(request.tx_depth > 1U, "-t");
    refuse_given(request.post_list > 1U, "-l");
    refuse_given(request.cq_moderation > 1U, "-Q");
    refuse_given(request.bidirectional, "-b");
    refuse_given(request.threads > 1U, "--threads");
    refuse_given(request.random_qp, "--random-qp");
  }
  if (workload.dma) {
    refuse_if(request.mtu_B || request.qps || request.tx_depth || request.rx_depth || request.inline_B ||
                  request.post_list || request.cq_moderation || request.outstanding_reads || request.timeout ||
                  request.retry_count || request.offset_B || request.threads || request.nics.size() > 1 ||
                  request.bidirectional || request.loopback || request.random_qp || request.on_demand ||
                  request.service != Service::rc || request.is_compare_swap || request.warm_up || request.stride_B ||
                  request.regions || request.pattern || request.zipf,
              "{} takes only -s, -a, -n, -d with one NIC, --window, --memory, --gpu, --cold and --verify",
              workload.name);
    refuse_given(request.size_B == 0U, "-s 0");
  }
  refuse_given(request.random_qp && request.cq_moderation, "-Q with --random-qp");
  refuse_if(request.gpu && request.memory != MemoryKind::gpu, "--gpu needs --memory gpu");
  refuse_given(fetches && request.inline_B > 0U, "-I");
  refuse_given(!fetches && request.outstanding_reads, "-o");
  refuse_given(verb != Verb::send && request.rx_depth, "-r");
  refuse_given(verb != Verb::atomic && request.is_compare_swap, "-A");
  refuse_given(verb == Verb::atomic && (request.all_sizes || request.size_B.value_or(8) != 8), "sizes other than 8");
  refuse_given(request.service == Service::uc && fetches, "-c UC");
  refuse_given(request.service == Service::ud && verb != Verb::send, "-c UD");
  refuse_if(request.service != Service::rc && (request.timeout || request.retry_count),
            "only RC has a timeout and retries; leave out -u and --retry_count");
  refuse_if(request.all_sizes && request.size_B, "give either -s or -a");
}

/// Whether it has an option that no workload from a file takes.
bool shapes_messages(const Request& request) {
  return request.all_sizes || request.qps || request.inline_B || request.post_list || request.cq_moderation ||
         request.offset_B || request.threads || request.bidirectional || request.loopback || request.random_qp ||
         request.warm_up || request.service != Service::rc || request.pattern || request.zipf || request.stride_B ||
         request.regions;
}

void choose_pairs(const Request& request, const Limits& limits, Options& options) {
  const Shape shape = options.workload.shape;
  const unsigned nodes = limits.network.nodes;
  const bool is_from_node1 = request.from == std::vector{1U};
  const auto to = static_cast<unsigned>(request.to.value_or(shape == Shape::incast || is_from_node1 ? 0 : 1));
  std::vector<unsigned> from = request.from;
  for (unsigned node = 0; request.from.empty() && node < nodes; ++node) {
    if (shape == Shape::permutation || (node != to && (shape == Shape::incast || from.empty()))) {
      from.push_back(node);
    }
  }
  const unsigned highest = std::max(to, std::ranges::max(from));
  refuse_if(highest >= nodes, "there is no node{}; choose from node0 to node{}, or add --set nodes={}", highest,
            nodes - 1, highest + 1);
  refuse_if(std::set(from.begin(), from.end()).size() < from.size(), "--from names a node twice");
  refuse_if(shape == Shape::pair && from.size() > 1, "{} takes one node in --from; for more, run incast",
            options.workload.name);
  refuse_if(shape == Shape::permutation && from.size() < 2, "permutation needs two nodes or more in --from");
  refuse_if(shape != Shape::permutation && !request.loopback && std::ranges::count(from, to) > 0,
            "node{} would send to itself; change --from or --to", to);
  for (const unsigned client : from) {
    options.pairs.push_back({client, shape == Shape::permutation || request.loopback ? client : to});
  }
  // Sattolo's shuffle leaves no node in its place.
  constexpr std::uint64_t kPermutationStream = 0x9E53'0000;
  sim::Random random(limits.seed, kPermutationStream);
  for (std::size_t i = from.size() - 1; shape == Shape::permutation && i > 0; --i) {
    std::swap(options.pairs[i].to, options.pairs[random.below(i)].to);
  }
}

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

void choose_sizes(const Request& request, Options& options) {
  const bool is_datagram = options.service == Service::ud;
  if (request.all_sizes) {
    for (std::uint32_t size_B = 2; size_B <= (options.workload.dma ? kDmaWindow_B
                                              : is_datagram        ? options.mtu_B
                                                                   : kLargestOfAllSizes_B);
         size_B *= 2) {
      options.sizes_B.push_back(size_B);
    }
    return;
  }
  const std::uint64_t usual_B = options.workload.dma                    ? sim::kCacheLine_B
                                : options.workload.verb == Verb::atomic ? proto::kAtomic_B
                                : options.workload.measures_latency     ? 2
                                : is_datagram                           ? options.mtu_B
                                                                        : 65536;
  const std::uint64_t size_B = request.size_B.value_or(usual_B);
  refuse_if(is_datagram && size_B > options.mtu_B, "a UD message cannot be longer than the path MTU, {}",
            options.mtu_B);
  options.sizes_B = {static_cast<std::uint32_t>(size_B)};
}

void choose_queues(const Request& request, Options& options) {
  const auto at_most_iterations = [&](std::uint64_t value) {
    return static_cast<std::uint32_t>(std::min(value, options.iterations));
  };
  const bool is_latency = options.workload.measures_latency;
  options.qps = static_cast<std::uint32_t>(request.qps.value_or(options.threads));
  refuse_if(options.qps < options.threads, "each thread needs a QP of its own; raise -q to at least {}",
            options.threads);
  options.random_depth = request.random_qp ? static_cast<std::uint32_t>(request.tx_depth.value_or(128)) : 0;
  options.tx_depth = at_most_iterations(request.tx_depth.value_or(is_latency ? 1 : 128));
  options.rx_depth = options.workload.verb == Verb::send ? at_most_iterations(request.rx_depth.value_or(512)) : 1;
  options.post_list = at_most_iterations(request.post_list.value_or(1));
  refuse_if(options.post_list > options.tx_depth, "-l {} is more than the send queue holds; raise -t",
            options.post_list);

  // perftest signals every message above 8 KiB, and with a list the last of each list.
  const bool is_large = !request.all_sizes && options.sizes_B.front() > 8 * sim::kKiB;
  const std::uint64_t usual = options.post_list > 1 ? options.post_list : is_large || request.random_qp ? 1 : 100;
  options.cq_moderation =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(request.cq_moderation.value_or(usual), options.tx_depth));
  refuse_if(options.post_list > 1 && options.post_list % options.cq_moderation != 0, "-l must be a multiple of -Q");
}

void choose_inline(const Request& request, Options& options) {
  const Verb verb = options.workload.verb;
  const bool is_remote = options.memory != MemoryKind::host;
  refuse_if(is_remote && request.inline_B > 0U,
            "the processor cannot copy inline data from GPU or card memory; leave out -I");
  const std::uint64_t usual_B = !options.workload.measures_latency || is_remote ? 0
                                : verb == Verb::write                           ? 220
                                : verb != Verb::send                            ? 0
                                : options.service == Service::ud                ? 188
                                                                                : 236;
  options.inline_B = static_cast<std::uint32_t>(request.inline_B.value_or(usual_B));
}

void choose_devices(const Request& request, const Limits& limits, Options& options) {
  options.nics = request.nics.empty() ? std::vector{0U} : request.nics;
  options.threads = static_cast<std::uint32_t>(request.threads.value_or(options.nics.size()));
  options.gpu = static_cast<std::uint32_t>(request.gpu.value_or(0));
  refuse_if(options.threads < options.nics.size(), "each NIC of -d needs a thread; raise --threads to at least {}",
            options.nics.size());
  refuse_if(options.workload.measures_latency && options.nics.size() > 1, "{} takes one NIC in -d",
            options.workload.name);
  refuse_if(std::ranges::max(options.nics) >= limits.nics,
            "-d: there is no nic{0}; add it with --set pcie.nic{1}.parent=switch0", std::ranges::max(options.nics),
            limits.nics);
  if (options.memory == MemoryKind::gpu) {
    refuse_if(limits.gpus == 0, "--memory gpu needs gpu.enabled=true on both nodes");
    refuse_if(options.gpu >= limits.gpus,
              "--gpu: not both nodes have a gpu{}; add it with --set pcie.gpu{}.parent=switch0", options.gpu,
              limits.gpus);
  }
}

void choose_addresses(const Request& request, Options& options) {
  const Pattern implied = request.zipf       ? Pattern::zipf
                          : request.stride_B ? Pattern::strided
                          : request.window_B ? Pattern::random
                                             : Pattern::sequential;
  options.pattern = request.pattern.value_or(implied);
  options.zipf = options.pattern == Pattern::zipf ? request.zipf.value_or(0.99) : 0;
  options.stride_B = request.stride_B.value_or(0);
  options.regions = static_cast<std::uint32_t>(request.regions.value_or(1));
  refuse_if(!request.window_B && (request.pattern || implied != Pattern::sequential || options.regions > 1),
            "say with --window how much memory the addresses cover, as in --window 64MiB");
  refuse_if(request.zipf && options.pattern != Pattern::zipf, "--zipf needs --pattern zipf");
  refuse_if(request.stride_B.has_value() != (options.pattern == Pattern::strided),
            "give --stride with --pattern strided, and only then");
  refuse_if(request.stride_B && (options.stride_B < options.sizes_B.back() || options.stride_B % proto::kAtomic_B != 0),
            "--stride must hold a message, and be a multiple of 8");
  const std::uint64_t slots = options.slots(options.sizes_B.back()).per_qp * (options.qps / options.threads);
  refuse_if(slots > 0 && slots < options.regions, "each of the {} regions needs room for a message; raise --window",
            options.regions);
  refuse_if(std::uint64_t{options.regions} * options.threads > kMostRegions,
            "all threads together may have {} regions; lower --regions", kMostRegions);
}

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

void choose_dma_window(const Limits& limits, Options& options) {
  const std::uint64_t stride_B = proto::dma_test::Slots{0, options.sizes_B.back(), 0}.stride_B();
  options.window_B = options.window_B > 0 ? options.window_B : std::max(kDmaWindow_B, stride_B);
  refuse_if(options.window_B < stride_B, "--window must hold a transfer: at least {}", size_text(stride_B));
  refuse_if(std::min(options.window_B, options.iterations * (stride_B + sim::kPage_B)) > kMostResident_B,
            "the window would take more than {} of real memory; lower -s, -n or --window", size_text(kMostResident_B));
  check_bar(options, options.window_B, limits);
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

}  // namespace

const WorkloadInfo& find_workload(std::string_view name) {
  std::vector<std::string> names;
  for (const WorkloadInfo& workload : kWorkloads) {
    if (workload.name == sim::normalised(name)) {
      return workload;
    }
    names.emplace_back(workload.name);
  }
  const std::string hint = sim::suggestion(name, names);
  throw sim::InputError(
      fmt::format("unknown workload '{}'{}", name, hint.empty() ? "; 'nicsim list' names them" : hint));
}

// Without a window, perftest steps small messages through 4 KiB, a cache line at a time.
Slots Options::slots(std::uint32_t size_B) const {
  const std::uint64_t stride_B = sim::round_up<std::uint64_t>(std::max(size_B, 1U), sim::kCacheLine_B);
  if (window_B > 0) {
    const std::uint64_t step_B = pattern == Pattern::strided ? this->stride_B : stride_B;
    return {size_B, offset_B, step_B, window_B / step_B / qps, pattern, zipf};
  }
  return {size_B, offset_B, stride_B,
          workload.measures_latency ? 1 : std::max<std::uint64_t>(1, sim::kPage_B / stride_B)};
}

std::uint64_t Options::buffer_B() const {
  std::uint64_t most_B = 0;
  for (const std::uint32_t size_B : sizes_B) {
    const Slots layout = slots(size_B);
    most_B = std::max(most_B, layout.first_B + (layout.stride_B * layout.per_qp * qps));
  }
  return most_B;
}

proto::QpAttributes Options::applied_to(proto::QpAttributes attributes) const {
  attributes.mtu_B = mtu_B;
  attributes.max_reads = attributes.max_remote_reads = outstanding_reads;
  attributes.timeout = timeout;
  attributes.retry_count = retry_count;
  return attributes;
}

Options Options::share_of(std::uint32_t thread) const {
  Options share = *this;
  share.qps = (qps / threads) + (thread < qps % threads ? 1 : 0);
  share.window_B = threads == 1 ? window_B : window_B / qps * share.qps;
  share.nics = {nics[thread % nics.size()]};
  share.pairs = std::vector<sim::NodePair>();
  return share;
}

std::uint32_t Options::cq_entries() const { return qps * (tx_depth + rx_depth); }

Options resolve(std::string_view name, const Request& request, const Limits& limits) {
  Options options;
  const WorkloadInfo& workload = options.workload = find_workload(name);
  refuse_foreign_options(workload, request);

  options.operation = request.is_compare_swap.value_or(false) ? Operation::compare_swap
                                                              : kOperations.at(static_cast<std::size_t>(workload.verb));
  options.service = request.service;
  options.memory = request.memory;
  options.bidirectional = request.bidirectional;
  options.verify = request.verify;
  options.loopback = request.loopback;
  options.on_demand = request.on_demand;
  options.cold = request.cold;
  options.warm_up = request.warm_up.value_or(0);
  refuse_if(options.cold && !limits.has_host_cache, "--cold needs a cache to be outside of; set host.cache.size");
  options.may_land_out_of_order = limits.has_relaxed_ordering;
  options.is_constant = limits.has_data_cache && workload.verb != Verb::atomic && workload.name != "write_lat";
  options.window_B = request.window_B.value_or(0);
  options.offset_B = request.offset_B.value_or(0);
  options.iterations = request.iterations.value_or(workload.name == "write_bw"                  ? 5000
                                                   : workload.dma && !workload.measures_latency ? 10000
                                                                                                : 1000);
  refuse_if(workload.measures_latency && options.iterations > kMostLatencySamples,
            "a latency workload keeps every sample, and takes at most -n {}", kMostLatencySamples);

  const std::uint32_t active_mtu_B = verbs::largest_path_mtu(limits.link_mtu_B);
  options.mtu_B = static_cast<std::uint32_t>(request.mtu_B.value_or(active_mtu_B));
  refuse_if(options.mtu_B > active_mtu_B, "-m {} needs link.mtu of at least {}, and it is {}", options.mtu_B,
            options.mtu_B + proto::kPathMtuAllowance_B, limits.link_mtu_B);
  refuse_if(request.outstanding_reads > limits.max_reads,
            "-o is more than the NIC allows; raise nic.max_reads from {}, unless it is an ERNIC", limits.max_reads);
  options.outstanding_reads = static_cast<std::uint8_t>(request.outstanding_reads.value_or(limits.max_reads));
  options.timeout = static_cast<std::uint8_t>(request.timeout.value_or(proto::QpAttributes().timeout));
  options.retry_count = static_cast<std::uint8_t>(request.retry_count.value_or(proto::QpAttributes().retry_count));

  choose_pairs(request, limits, options);
  choose_sizes(request, options);
  choose_devices(request, limits, options);
  if (workload.dma) {
    refuse_if(options.memory == MemoryKind::card,
              "the DMA test engine reaches host and GPU memory; leave out --memory card");
    choose_dma_window(limits, options);
    return options;
  }
  choose_queues(request, options);
  choose_addresses(request, options);
  choose_inline(request, options);
  fit_to_ernic(limits, options);

  if (workload.verb == Verb::write && workload.measures_latency) {
    refuse_if(
        options.memory != MemoryKind::host,
        "write_lat polls its buffer, which a processor cannot do in GPU or card memory; use send_lat or read_lat");
    refuse_if(options.sizes_B.front() == 0, "write_lat polls the last byte of a message, so -s must be at least 1");
  }
  check_memory(options, limits);
  return options;
}

Options resolve_udp(const WorkloadInfo& workload, const Request& request, const Limits& limits) {
  const bool is_readout = workload.name == "nanet";
  Options options;
  options.workload = workload;
  options.memory = request.memory;
  options.iterations = request.iterations.value_or(1000);
  options.qps = static_cast<std::uint32_t>(request.channels.value_or(is_readout ? 4 : 1));
  options.rx_depth = static_cast<std::uint32_t>(request.rx_depth.value_or(64));
  // NaNet3 reads 320 MB/s.
  options.rate = {request.rate_bps.value_or(is_readout ? 2'560'000'000 : 0)};
  const std::uint64_t size_B = request.size_B.value_or(workload.name == "udp_lat" ? 18 : 1024);
  const std::uint32_t longest_B = limits.link_mtu_B - proto::kIpv4Header_B - proto::kUdpHeader_B;
  refuse_if(size_B == 0 || size_B > longest_B, "a datagram holds from 1 to {} B with this link.mtu; change -s",
            longest_B);
  options.sizes_B = {static_cast<std::uint32_t>(size_B)};
  refuse_if(
      options.iterations < 2 || (workload.measures_latency && options.iterations * options.qps > kMostLatencySamples),
      "{} takes at least -n 2{}", workload.name,
      workload.measures_latency ? ", and at most 10,000,000 datagrams in all" : "");
  refuse_if(request.gpu && request.memory != MemoryKind::gpu, "--gpu needs --memory gpu");
  refuse_if(request.nics.size() > 1, "{} takes one NIC in -d", workload.name);
  refuse_if(options.memory == MemoryKind::card, "nanet writes to host or GPU memory; leave out --memory card");
  refuse_if(is_readout && limits.ernic_qps[1] > 0,
            "nanet writes through the TLB of node1's NIC to host or GPU memory, and an ERNIC has no TLB");
  choose_devices(request, limits, options);
  check_bar(options,
            std::uint64_t{options.qps} * options.rx_depth * proto::udp_registers::slot_B(options.sizes_B.front()),
            limits);
  return options;
}

Options resolve_replay(const RequestTrace& trace, const Request& request, const Limits& limits) {
  refuse_if(
      request.size_B || request.iterations || request.window_B || request.nics.size() > 1 || shapes_messages(request),
      "replay takes only -m, -t, -o, -u, --retry_count, -d with one NIC, --memory, --gpu, --odp, --cold and --verify");
  Options options = resolve("replay", request, limits);
  options.tx_depth = static_cast<std::uint32_t>(request.tx_depth.value_or(128));
  options.iterations = trace.requests.size();
  options.qps = trace.qps;
  Options one = options;
  for (const RequestTrace::Request& traced : trace.requests) {
    refuse_if(std::max(limits.ernic_qps[0], limits.ernic_qps[1]) > 0 &&
                  (traced.verb == Verb::atomic || traced.size_B > proto::ernic::kLongestTransfer_B ||
                   (traced.verb == Verb::send && traced.size_B == 0)),
              "request {} of the trace is an atomic, a SEND of 0 B or longer than 8MiB, and an ERNIC has none of these",
              &traced - trace.requests.data() + 1);
    one.workload.verb = traced.verb;
    one.sizes_B = {traced.size_B};
    fit_to_ernic(limits, one);
  }
  refuse_if(std::uint64_t{options.qps} * options.tx_depth > verbs::kMostCqEntries,
            "the queues would hold more than {} requests in all; lower -t", verbs::kMostCqEntries);
  std::uint64_t buffer_B = 0;
  for (const std::uint64_t size_B : trace.regions_B) {
    buffer_B += sim::round_up<std::uint64_t>(size_B + 1, sim::kPage_B);
  }
  check_bar(options, 2 * sim::round_up<std::uint64_t>(buffer_B, limits.gpu_page_B), limits);
  return options;
}

Options resolve_flows(const FlowList& list, const Request& request, const Limits& limits) {
  refuse_if(shapes_messages(request) || request.on_demand || request.memory == MemoryKind::card,
            "flows takes only --dialect, --load, -s, -n, -m, -t, -u, --retry_count, -d, --memory host or gpu, --gpu, "
            "--window, --cold and --verify");
  Request plain = request;
  plain.size_B = std::min(sim::kMiB, std::ranges::max(list.flows, {}, &Flow::size_B).size_B);
  plain.iterations = plain.window_B = std::nullopt;
  for (unsigned nic = 0; request.nics.empty() && nic < limits.nics; ++nic) {
    plain.nics.push_back(nic);
  }
  Options options = resolve("flows", plain, limits);
  options.iterations = list.flows.size();
  options.tx_depth = static_cast<std::uint32_t>(request.tx_depth.value_or(16));
  options.window_B = request.window_B.value_or(*plain.size_B);
  options.pattern = request.window_B ? Pattern::random : Pattern::sequential;
  refuse_if(options.window_B < *plain.size_B, "--window must hold a message: at least {}", size_text(*plain.size_B));
  check_bar(options, 2 * sim::round_up<std::uint64_t>(options.window_B, limits.gpu_page_B), limits);
  std::map<std::pair<unsigned, unsigned>, std::uint64_t> qps;
  std::set<unsigned> nodes;
  std::uint64_t total_B = 0;
  std::uint64_t requests = 0;
  for (std::size_t place = 0; place < list.flows.size(); ++place) {
    const Flow& flow = list.flows[place];
    total_B += std::min(flow.size_B, kMostResident_B) + sim::kPage_B;
    requests += std::min<std::uint64_t>(options.tx_depth, sim::divide_up(flow.size_B, *plain.size_B));
    for (const unsigned node : {flow.from, flow.to}) {
      const std::uint64_t most = limits.ernic_qps[node] > 0 ? limits.ernic_qps[node] - 1 : kMostQps;
      refuse_if(++qps[{node, options.nics[place % options.nics.size()]}] > most,
                "each flow has a QP, and a NIC of node{} has only {}; use fewer flows", node, most);
      nodes.insert(node);
    }
  }
  refuse_if(requests > verbs::kMostCqEntries, "the queues would hold more than {} requests in all; lower -t",
            verbs::kMostCqEntries);
  refuse_if(2 * std::min(total_B, nodes.size() * options.window_B) > kMostResident_B ||
                nodes.size() * options.window_B > 4 * kLargestBuffer_B,
            "the buffers would take more than {} of real memory; lower --window", size_text(kMostResident_B));
  return options;
}

}  // namespace nicsim::workloads
