#include "workloads/options.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "config/quantity.h"
#include "proto/device/udp_registers.h"
#include "sim/random.h"
#include "software/verbs/device.h"
#include "workloads/option_checks.h"

namespace nicsim::workloads {
namespace {

using proto::Operation;
using proto::Service;
using software::MemoryKind;

constexpr std::uint64_t kMostRegions = 65536;

auto refuser_for(const WorkloadInfo& workload) {
  return [name = workload.name](bool is_given, std::string_view option) {
    refuse_if(is_given, "{} does not take {}; leave it out", name, option);
  };
}

void refuse_options_of_other_verbs(const WorkloadInfo& workload, const Request& request) {
  const Verb verb = workload.verb;
  const bool fetches = verb == Verb::read || verb == Verb::atomic;
  const auto refuse_given = refuser_for(workload);
  refuse_given(fetches && request.inline_B > 0U, "-I");
  refuse_given(!fetches && request.outstanding_reads, "-o");
  refuse_given(request.writes_with_immediate && workload.name != "write_bw" && workload.name != "write_lat",
               "--write_with_imm");
  refuse_given(request.sends_with_immediate && verb != Verb::send, "--send_with_imm");
  refuse_given(verb != Verb::send && !request.writes_with_immediate && request.rx_depth, "-r");
  refuse_given(verb != Verb::atomic && request.is_compare_swap, "-A");
  refuse_given(verb == Verb::atomic && (request.all_sizes || request.size_B.value_or(8) != 8), "sizes other than 8");
  refuse_given(request.service == Service::uc && fetches, "-c UC");
  refuse_given(request.service == Service::ud && verb != Verb::send, "-c UD");
  refuse_if(request.service != Service::rc && (request.timeout || request.retry_count),
            "only RC has a timeout and retries; leave out -u and --retry_count");
  refuse_if(request.all_sizes && request.size_B, "give either -s or -a");
}

/// The DMA test engine has no transport.
void refuse_options_of_transport(const WorkloadInfo& workload, const Request& request) {
  refuse_if(
      request.mtu_B || request.qps || request.tx_depth || request.rx_depth || request.inline_B || request.post_list ||
          request.cq_moderation || request.outstanding_reads || request.timeout || request.retry_count ||
          request.offset_B || request.threads || request.nics.size() > 1 || request.bidirectional || request.loopback ||
          request.random_qp || request.on_demand || request.service != Service::rc || request.is_compare_swap ||
          request.warm_up || request.stride_B || request.regions || request.pattern || request.zipf,
      "{} takes only -s, -a, -n, -D, -d with one NIC, --window, --memory, --gpu, --cold and --verify", workload.name);
  refuser_for(workload)(request.size_B == 0U, "-s 0");
}

void refuse_foreign_options(const WorkloadInfo& workload, const Request& request) {
  const Verb verb = workload.verb;
  const auto refuse_given = refuser_for(workload);
  refuse_if(workload.family != Family::verbs, "{} cannot be part of a scenario", workload.name);
  refuse_given(request.channels.has_value(), "--channels");
  for (const auto& [name, value] : request.of_offloads) {
    refuse_given(true, "--" + name);
  }
  refuse_given(!request.ports.empty() || !request.targets.empty() || request.spacing_B,
               "--ports, --reach or --spacing");
  refuse_given(request.memory_name == "hbm" || request.memory_name == "ddr",
               "--memory hbm or ddr, which are for mem_bw and mem_lat");
  refuse_given(request.rate_bps.has_value(), "--rate");
  refuse_given(request.verb.has_value(), "--op");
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
    refuse_if(request.nics.size() > 1, "{} takes one NIC in -d", workload.name);
    refuse_if(!workload.dma && verb == Verb::write && !request.writes_with_immediate &&
                  (request.memory != MemoryKind::host || request.gpu),
              "write_lat polls its buffer, which a processor cannot do in GPU or card memory; use {}read_lat",
              request.memory == MemoryKind::card ? "" : "send_lat or ");
  }
  if (workload.dma) {
    refuse_options_of_transport(workload, request);
  }
  refuse_given(request.random_qp && request.cq_moderation, "-Q with --random-qp");
  refuse_if(request.gpu && request.memory != MemoryKind::gpu, "--gpu needs --memory gpu");
  refuse_options_of_other_verbs(workload, request);
}

Operation operation_of(const WorkloadInfo& workload, const Request& request) {
  return request.is_compare_swap.value_or(false) ? Operation::compare_swap
         : request.writes_with_immediate         ? Operation::write_with_immediate
         : request.sends_with_immediate          ? Operation::send_with_immediate
                                                 : kOperations.at(static_cast<std::size_t>(workload.verb));
}

void choose_sizes(const Request& request, Options& options) {
  const bool is_datagram = options.service == Service::ud;
  if (request.all_sizes) {
    options.sizes_B = all_sizes_up_to(options.workload.dma ? kDmaWindow_B
                                      : is_datagram        ? options.mtu_B
                                                           : kLargestOfAllSizes_B);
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
    return static_cast<std::uint32_t>(std::min(value, std::max(options.iterations, options.warm_up)));
  };
  const bool is_latency = options.workload.measures_latency;
  options.qps = static_cast<std::uint32_t>(request.qps.value_or(options.threads));
  refuse_if(options.qps < options.threads, "each thread needs a QP of its own; raise -q to at least {}",
            options.threads);
  options.random_depth = request.random_qp ? static_cast<std::uint32_t>(request.tx_depth.value_or(128)) : 0;
  options.tx_depth = at_most_iterations(request.tx_depth.value_or(is_latency ? 1 : 128));
  options.rx_depth = proto::uses_receive(options.operation) ? at_most_iterations(request.rx_depth.value_or(512)) : 1;
  options.post_list = at_most_iterations(request.post_list.value_or(1));
  refuse_if(options.post_list > options.tx_depth, "-l {} is more than the send queue holds; raise -t",
            request.post_list.value_or(1));

  // perftest signals every message above 8 KiB, and with a list the last of each list.
  const bool is_large = !request.all_sizes && options.sizes_B.front() > 8 * sim::kKiB;
  const std::uint64_t usual = options.post_list > 1 ? options.post_list : is_large || request.random_qp ? 1 : 100;
  options.cq_moderation =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(request.cq_moderation.value_or(usual), options.tx_depth));
  refuse_if(request.post_list > 1U && *request.post_list % request.cq_moderation.value_or(1) != 0,
            "-l must be a multiple of -Q");
  if (request.cq_moderation > options.cq_moderation && options.tx_depth == request.tx_depth.value_or(128)) {
    options.warnings.push_back(fmt::format("-Q {} acts as -Q {}, because the send queue holds no more; raise -t",
                                           *request.cq_moderation, options.cq_moderation));
  }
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

/// Devices are numbered without gaps, so all up to the one that is wanted must be added.
std::string settings_that_add(std::string_view kind, std::size_t present, std::size_t wanted) {
  std::string settings;
  for (std::size_t number = present; number <= wanted; ++number) {
    settings += fmt::format(" --set pcie.{}{}.parent=switch0", kind, number);
  }
  return settings;
}

void choose_devices(const Request& request, const Limits& limits, Options& options) {
  options.nics = request.nics.empty() ? std::vector{0U} : request.nics;
  options.threads = static_cast<std::uint32_t>(request.threads.value_or(options.nics.size()));
  options.gpu = static_cast<std::uint32_t>(request.gpu.value_or(0));
  refuse_if(options.threads < options.nics.size(), "each NIC of -d needs a thread; raise --threads to at least {}",
            options.nics.size());
  if (const unsigned nic = std::ranges::max(options.nics); nic >= limits.nics) {
    refuse_if(!limits.is_pcie, "-d: there is no nic{}, and only PCIe takes a second NIC; leave out -d", nic);
    throw sim::InputError(fmt::format("-d: there is no nic{}; add it with{}{}", nic,
                                      settings_that_add("nic", limits.nics, nic),
                                      limits.has_own_graph ? ", and give each node a link for each NIC" : ""));
  }
  if (options.memory == MemoryKind::gpu) {
    refuse_if(!limits.is_pcie, "--memory gpu needs a platform with host.link=pcie, such as roce100");
    refuse_if(limits.gpus == 0, "--memory gpu needs gpu.enabled=true on both nodes");
    refuse_if(options.gpu >= limits.gpus, "--gpu: not both nodes have a gpu{}; add it with{}", options.gpu,
              settings_that_add("gpu", limits.gpus, options.gpu));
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
  refuse_if(
      !request.window_B && (request.pattern || implied != Pattern::sequential || options.regions > 1),
      "say with --window how much memory the addresses cover, as in --window {}",
      size_text(std::clamp(std::max<std::uint64_t>(options.stride_B, options.slots(options.sizes_B.back()).stride_B) *
                               std::max(options.qps, options.regions * options.threads),
                           64 * sim::kMiB, kLargestBuffer_B)));
  refuse_if(request.zipf && options.pattern != Pattern::zipf, "--zipf needs --pattern zipf");
  refuse_if(request.stride_B.has_value() != (options.pattern == Pattern::strided),
            "give --stride with --pattern strided, and only then");
  refuse_if(request.stride_B && (options.stride_B < options.sizes_B.back() || options.stride_B % proto::kAtomic_B != 0),
            "--stride must hold a message, and be a multiple of 8");
  if (request.window_B) {
    const std::uint64_t per_qp = sim::divide_up(options.regions, options.qps / options.threads);
    check_window(options.window_B, options.slots(options.sizes_B.back()).stride_B * per_qp * options.qps,
                 per_qp > 1 ? "a message for each of the regions" : "a message for each QP",
                 fmt::format("lower {}, or leave out {}--window", per_qp > 1 ? "--regions" : "-q",
                             request.stride_B ? "--stride and " : ""));
  }
  refuse_if(std::uint64_t{options.regions} * options.threads > kMostRegions,
            "all threads together may have {} regions; lower --regions", kMostRegions);
}

void choose_dma_window(const Limits& limits, Options& options) {
  const std::uint64_t stride_B = proto::dma_test::Slots{0, options.sizes_B.back(), 0}.stride_B();
  options.window_B = options.window_B > 0 ? options.window_B : std::max(kDmaWindow_B, stride_B);
  check_window(options.window_B, stride_B, "a transfer", "lower -s");
  refuse_if(std::min(options.window_B, most_messages(options.iterations, options.duration, stride_B) *
                                           (stride_B + sim::kPage_B)) > kMostResident_B,
            "the window would take more than {} of real memory; lower --window", size_text(kMostResident_B));
  check_bar(options, options.window_B, limits);
}

}  // namespace

std::uint64_t Request::iterations_or(std::uint64_t usual) const {
  refuse_if(duration && iterations, "-n and --duration both say how long it runs; leave out one");
  refuse_if(runs_until_others_end && (duration || iterations), "until_others_end says how long it runs; leave out {}",
            length_option(duration));
  return term().is_set() ? kEndless : iterations.value_or(usual);
}

const WorkloadInfo& find_workload(std::string_view name, std::vector<std::string> names) {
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

std::vector<sim::NodePair> choose_pairs(const WorkloadInfo& workload, const Request& request, NodeCount nodes,
                                        std::uint64_t seed) {
  const Shape shape = workload.shape;
  const bool is_from_node1 = request.from == std::vector{1U};
  const auto to = static_cast<unsigned>(request.to.value_or(shape == Shape::incast || is_from_node1 ? 0 : 1));
  std::vector<unsigned> from = request.from;
  for (unsigned node = 0; request.from.empty() && node < nodes.present; ++node) {
    if (shape == Shape::permutation || (node != to && (shape == Shape::incast || from.empty()))) {
      from.push_back(node);
    }
  }
  const unsigned highest = std::max(to, std::ranges::max(from));
  refuse_if(highest >= nodes.present, "there is no node{}; choose from node0 to node{}{}", highest, nodes.present - 1,
            highest < nodes.most ? fmt::format(", or add --set nodes={}", highest + 1) : "");
  refuse_if(std::set(from.begin(), from.end()).size() < from.size(), "--from names a node twice");
  refuse_if(shape == Shape::pair && from.size() > 1, "{} takes one node in --from; for more, run incast",
            workload.name);
  refuse_if(shape == Shape::permutation && from.size() < 2, "{} needs two nodes or more in --from", workload.name);
  refuse_if(shape != Shape::permutation && !request.loopback && std::ranges::count(from, to) > 0,
            "node{} would send to itself; change --from or --to", to);
  std::vector<sim::NodePair> pairs;
  pairs.reserve(from.size());
  for (const unsigned client : from) {
    pairs.push_back({client, shape == Shape::permutation || request.loopback ? client : to});
  }
  // Sattolo's shuffle leaves no node in its place.
  constexpr std::uint64_t kPermutationStream = 0x9E53'0000;
  sim::Random random(seed, kPermutationStream);
  for (std::size_t i = from.size() - 1; shape == Shape::permutation && i > 0; --i) {
    std::swap(pairs[i].to, pairs[random.below(i)].to);
  }
  return pairs;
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

  options.operation = operation_of(workload, request);
  options.service = request.service;
  options.memory = request.memory;
  options.bidirectional = request.bidirectional;
  options.verify = request.verify;
  options.loopback = request.loopback;
  options.on_demand = request.on_demand;
  options.cold = request.cold;
  options.warm_up = request.warm_up.value_or(0);
  refuse_if(options.cold && !limits.has_host_cache && options.memory == MemoryKind::host,
            "--cold needs a cache to be outside of; set host.cache.size");
  if (options.cold && options.memory != MemoryKind::host) {
    options.warnings.emplace_back("--cold changes nothing, because the host's cache holds only host memory");
  }
  options.may_land_out_of_order = limits.has_relaxed_ordering;
  options.is_constant = limits.has_data_cache && workload.verb != Verb::atomic && workload.name != "write_lat";
  options.window_B = request.window_B.value_or(0);
  options.offset_B = request.offset_B.value_or(0);
  options.duration = request.duration;
  options.iterations = request.iterations_or(workload.name == "write_bw"                  ? 5000
                                             : workload.dma && !workload.measures_latency ? 10000
                                                                                          : 1000);
  refuse_if(workload.measures_latency && request.iterations > kMostLatencySamples,
            "a latency workload keeps every sample, and takes at most -n {}", kMostLatencySamples);

  const std::uint32_t active_mtu_B = verbs::largest_path_mtu(limits.link_mtu_B);
  options.mtu_B = static_cast<std::uint32_t>(request.mtu_B.value_or(active_mtu_B));
  refuse_if(options.mtu_B > active_mtu_B, "-m {} needs link.mtu of at least {}, and it is {}", options.mtu_B,
            options.mtu_B + proto::kPathMtuAllowance_B, limits.link_mtu_B);
  refuse_if(request.outstanding_reads > limits.max_reads, "-o is more than the {} that the NIC allows; lower it{}",
            limits.max_reads, std::ranges::max(limits.ernic_qps) > 0 ? "" : ", or raise nic.max_reads");
  options.outstanding_reads = static_cast<std::uint8_t>(request.outstanding_reads.value_or(limits.max_reads));
  options.timeout = static_cast<std::uint8_t>(request.timeout.value_or(proto::QpAttributes().timeout));
  options.retry_count = static_cast<std::uint8_t>(request.retry_count.value_or(proto::QpAttributes().retry_count));

  options.pairs = choose_pairs(workload, request, limits.nodes, limits.seed);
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

  refuse_if(options.polls_buffer() && options.sizes_B.front() == 0,
            "write_lat polls the last byte of a message, so -s must be at least 1");
  check_memory(options, limits);
  return options;
}

Options resolve_udp(const WorkloadInfo& workload, const Request& request, const Limits& limits) {
  const bool is_readout = workload.name == "nanet";
  Options options;
  options.workload = workload;
  options.memory = request.memory;
  options.qps = static_cast<std::uint32_t>(request.channels.value_or(is_readout ? 4 : 1));
  options.rx_depth = static_cast<std::uint32_t>(request.rx_depth.value_or(64));
  // NaNet3 reads 320 MB/s.
  options.rate = {request.rate_bps.value_or(is_readout ? 2'560'000'000 : 0)};
  const std::uint64_t size_B = request.size_B.value_or(workload.name == "udp_lat" ? 18 : 1024);
  const std::uint32_t longest_B = limits.link_mtu_B - proto::kIpv4Header_B - proto::kUdpHeader_B;
  refuse_if(size_B == 0 || size_B > longest_B, "a datagram holds from 1 to {} B with this link.mtu; change -s",
            longest_B);
  options.sizes_B = {static_cast<std::uint32_t>(size_B)};
  options.duration = request.duration;
  options.iterations = request.iterations_or(1000);
  if (is_readout && request.duration) {
    // Each channel sends once in a period.
    const double period_ns = 8e9 * static_cast<double>(size_B * options.qps) / static_cast<double>(options.rate.bps);
    options.iterations = static_cast<std::uint64_t>(std::llround(sim::to_ns(*request.duration) / period_ns));
  }
  refuse_if(options.iterations < 2, "{} takes at least 2 datagrams on a channel; raise {}", workload.name,
            length_option(request.duration));
  refuse_if(workload.measures_latency && options.iterations * options.qps > kMostLatencySamples,
            "{} keeps every sample, and takes at most 10,000,000 datagrams in all; lower {}", workload.name,
            length_option(request.duration));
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

}  // namespace nicsim::workloads
