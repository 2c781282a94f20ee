#include "platforms/cli/workload_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "platforms/cli/offload_workloads.h"
#include "sim/clock.h"
#include "sim/error.h"
#include "systems/ernic/formats/registers.h"
#include "systems/suet/workloads/plan.h"

namespace nicsim::cli {
namespace {

using proto::Service;

constexpr std::array kServices = {Service::rc, Service::uc, Service::ud};
constexpr std::string_view kServiceNames = "rc|uc|ud";
constexpr std::string_view kMemoryNames = "host|gpu|card";

double parse_positive(const std::string& text, double most, std::string_view example) {
  double value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value) != std::from_chars_result{end, std::errc()} ||
      !(value > 0 && value <= most)) {
    throw sim::InputError(fmt::format("'{}' is not a number above 0 and up to {}, such as {}", text, most, example));
  }
  return value;
}

/// perftest's -D takes a bare number of seconds.
sim::Time parse_duration(const std::string& text) {
  const bool is_bare = text.find_first_not_of("0123456789. ") == std::string::npos;
  return sim::parse_time(is_bare ? text + 's' : text, "1us..1800s");
}

std::vector<unsigned> parse_nics(const std::string& text) {
  std::vector<unsigned> nics;
  for (const std::string& item : sim::split(text, ',')) {
    const std::string name = sim::normalised(item);
    nics.push_back(static_cast<unsigned>(
        sim::parse_quantity(name.substr(name.starts_with("nic") ? 3 : 0), sim::Dimension::count, "0..15")));
  }
  return nics;
}

unsigned parse_node(const std::string& text) {
  const std::string name = sim::normalised(text);
  return static_cast<unsigned>(
      sim::parse_quantity(name.substr(name.starts_with("node") ? 4 : 0), sim::Dimension::count, "0..4095"));
}

unsigned parse_port(const std::string& text) {
  return static_cast<unsigned>(sim::parse_quantity(text, sim::Dimension::count, "0..127"));
}

std::vector<unsigned> parse_list(const std::string& text, unsigned (*parse_item)(const std::string&),
                                 std::string_view item_name) {
  std::vector<unsigned> items;
  for (const std::string& item : sim::split(text, ',')) {
    const std::size_t dash = item.find('-');
    const unsigned first = parse_item(item.substr(0, dash));
    const unsigned last = dash == std::string::npos ? first : parse_item(item.substr(dash + 1));
    if (last < first || items.size() > network::kMostXpus) {
      throw sim::InputError(fmt::format("name each {} once, as in 1,4-7", item_name));
    }
    for (unsigned next = first; next <= last; ++next) {
      items.push_back(next);
    }
  }
  return items;
}

void choose_memory(const std::string& text, workloads::Request& request) {
  constexpr auto kCard = static_cast<std::size_t>(software::MemoryKind::card);
  const std::size_t choice = sim::parse_choice(text, fmt::format("{}|hbm|ddr|hbm2|ddr4", kMemoryNames));
  request.memory = static_cast<software::MemoryKind>(std::min(choice, kCard));
  request.memory_name = sim::normalised(text).substr(0, choice > kCard ? 3 : std::string::npos);
}

bool has_own_graph(const platforms::Design& design) {
  return !design.network.file.empty() || !design.network.links.empty();
}

/// The most that `--set nodes` takes, with the other settings as they are.
unsigned most_nodes_of(const platforms::Design& design) {
  const unsigned most = design.suet ? network::kMostXpus : network::kMostNodes;
  const std::optional<std::uint64_t> radix = design.network.radix;
  // A fat tree has `radix` pods of (radix / 2)^2 nodes.
  return design.network.topology == network::Topology::fat_tree && radix
             ? std::min(most, static_cast<unsigned>(*radix * *radix * *radix / 4))
             : most;
}

workloads::NetworkFacts facts_of(const platforms::Design& design) {
  workloads::NetworkFacts facts{design.graph.nodes(),
                                design.graph.file_ids,
                                design.link.flow_control == link::FlowControl::pfc || design.link.has_credits()
                                    ? design.link.pause_classes()
                                    : 0xFFU,
                                0,
                                {}};
  for (unsigned node = 0; node < facts.nodes; ++node) {
    facts.capacity_bps += static_cast<double>(design.link_of(node).rate.bps * design.graph.ports({false, node}));
  }
  if (!has_own_graph(design)) {
    facts.most_nodes = most_nodes_of(design);
  }
  facts.way = [&design](sim::NodePair pair, unsigned nic) {
    const network::SwitchConfig& config = design.switches;
    const sim::Time in_switch = sim::Clock(config.clock).time_of(config.ingress_cycles + config.egress_cycles);
    const network::Graph::Way way = design.graph.best_way({{false, pair.from}, nic}, {{false, pair.to}, nic});
    return workloads::NetworkFacts::Way{way.lowest_rate, way.delay + way.switches * in_switch};
  };
  return facts;
}

}  // namespace

void add_workload_options(Arguments& arguments, workloads::Request& request) {
  using enum sim::Dimension;
  arguments.section("Workload options, as in perftest");
  arguments.quantity("size,s", size, "0..1GiB", request.size_B, "Bytes in a message (65536; 2 for latency)");
  arguments.flag("all,a", request.all_sizes, "Run every size from 2 B to 8 MiB");
  arguments.quantity("iters,n", count, "1..100000000", request.iterations,
                     "Messages for each QP (1000; 5000 for write_bw)");
  arguments.option(
      "duration,D", "TIME", [&](const std::string& text) { request.duration = parse_duration(text); },
      "In place of -n: run for this simulated time, as in 2ms; a bare number is seconds");
  arguments.quantity("mtu,m", size, "256|512|1024|2048|4096", request.mtu_B,
                     "Path MTU (the largest that fits link.mtu)");
  arguments.quantity("qp,q", count, "1..65536", request.qps, "QPs (1)");
  arguments.quantity("tx-depth,t", count, "1..32768", request.tx_depth,
                     "Depth of a send queue (128), or an XPU's messages in flight");
  arguments.quantity("rx-depth,r", count, "1..32768", request.rx_depth,
                     "Depth of a receive queue (512), or slots of a ring of nanet (64)");
  arguments.quantity("inline_size,I", size, "0..912", request.inline_B,
                     "The longest message that goes inline (0; 220 for write_lat, 236 for send_lat)");
  arguments.quantity("post_list,l", count, "1..32768", request.post_list, "Requests for each doorbell (1)");
  arguments.quantity("cq-mod,Q", count, "1..1024", request.cq_moderation,
                     "Messages for each completion (100; 1 above 8 KiB)");
  arguments.flag("bidirectional,b", request.bidirectional, "Run both directions, and report their sum");
  arguments.option(
      "connection,c", "RC|UC|UD",
      [&](const std::string& text) { request.service = kServices.at(sim::parse_choice(text, kServiceNames)); },
      "Service (RC)");
  arguments.quantity("outs,o", count, "1..255", request.outstanding_reads,
                     "READs or atomics in flight (nic.max_reads)");
  arguments.option(
      "atomic_type,A", "TYPE",
      [&](const std::string& text) {
        request.is_compare_swap = sim::parse_choice(text, "fetch_and_add|cmp_and_swap") == 1;
      },
      "FETCH_AND_ADD or CMP_AND_SWAP (the first)");
  arguments.flag("write_with_imm", request.writes_with_immediate,
                 "Each WRITE has an immediate, and completes a receive request");
  arguments.flag("send_with_imm", request.sends_with_immediate, "Each SEND has an immediate");
  arguments.quantity("qp-timeout,u", count, "0..31", request.timeout,
                     "The ACK timeout is 4.096 us * 2^N; 0 for none (14)");
  arguments.quantity("retry_count", count, "0..7", request.retry_count, "Retries after a loss (7)");

  arguments.section("Further workload options");
  arguments.option(
      "memory", "host|gpu|card", [&](const std::string& text) { choose_memory(text, request); },
      "Where the buffers are (host); hbm or ddr for mem_bw and mem_lat");
  arguments.quantity("window", size, "64..16GiB", request.window_B, "Spread the messages over this much memory");
  arguments.quantity("offset", size, "0..1GiB", request.offset_B, "Start the buffers this far into a page (0)");
  arguments.flag("verify", request.verify, "Give each message its own content, and check it as it lands");
  arguments.quantity("threads", count, "1..256", request.threads,
                     "Threads at each end, which share out the QPs (one for each NIC)");
  arguments.option(
      "ib-dev,d", "NIC,...", [&](const std::string& text) { request.nics = parse_nics(text); },
      "The NICs that the threads use in turn (nic0)");
  arguments.quantity("gpu", count, "0..15", request.gpu, "The GPU of --memory gpu (0)");
  arguments.flag("loopback", request.loopback, "Run both ends on node0, inside its NIC");
  arguments.flag("random-qp", request.random_qp, "Each thread keeps -t messages in flight, each on a random QP");
  arguments.flag("odp", request.on_demand, "Bring pages in when the NIC first asks for them");
  arguments.flag("cold", request.cold, "The buffers start outside the host's cache");
  arguments.quantity("warmup", count, "0..100000000", request.warm_up,
                     "Messages for each QP that come first, and count in no result or counter (0)");
  arguments.option(
      "pattern", "NAME",
      [&](const std::string& text) {
        request.pattern = static_cast<workloads::Pattern>(sim::parse_choice(text, workloads::kPatternNames));
      },
      "How messages move over --window: sequential, strided, random or zipf (random)");
  arguments.quantity("stride", size, "8..1GiB", request.stride_B,
                     "From one message to the next; it implies --pattern strided");
  arguments.option(
      "zipf", "S", [&](const std::string& text) { request.zipf = parse_positive(text, 10, "0.99"); },
      "The exponent of the Zipf law; it implies --pattern zipf (0.99)");
  arguments.quantity("regions", count, "1..65536", request.regions,
                     "Register each buffer as this many memory regions (1)");
  arguments.option(
      "from", "NODE,...", [&](const std::string& text) { request.from = parse_list(text, parse_node, "node"); },
      "The client (0), or those of incast, permutation and alltoall, as in 1,4-7 (all)");
  arguments.option(
      "to", "NODE", [&](const std::string& text) { request.to = parse_node(text); }, "The server (1; 0 for incast)");
  arguments.option(
      "op", "store|load|atomic",
      [&](const std::string& text) {
        const std::size_t choice = sim::parse_choice(text, fmt::format("{}|write|read", workloads::kXpuVerbNames));
        request.verb = workloads::kXpuVerbs.at(choice % workloads::kXpuVerbs.size());
      },
      "What XPUs do in incast, permutation and alltoall (store); read or write for mem_bw and mem_lat");
  arguments.option(
      "dialect", "NAME",
      [&](const std::string& text) {
        request.dialect = static_cast<workloads::Dialect>(sim::parse_choice(text, workloads::kDialectNames));
      },
      "Of the file of flows: hpcc, ns3-rdma, conweave, htsim, uet-htsim or cdf (by its look)");
  arguments.option(
      "load", "SHARE", [&](const std::string& text) { request.load = parse_positive(text, 1, "0.3"); },
      "How full -n flows from a distribution of sizes make the nodes' links");
  arguments.quantity("channels", count, "1..16", request.channels, "UDP channels (4 for nanet, otherwise 1)");
  arguments.quantity("rate", rate, "1Mbps..800Gbps", request.rate_bps,
                     "Their payload in all (320MB/s for nanet; no limit for udp_bw), or that of each XPU");
  arguments.option(
      "ports", "PORT,...", [&](const std::string& text) { request.ports = parse_list(text, parse_port, "port"); },
      "The memory ports of mem_bw and mem_lat, as in 0-31 (0)");
  arguments.option(
      "reach", "CHANNEL,...",
      [&](const std::string& text) { request.targets = parse_list(text, parse_port, "channel"); },
      "The channel that all those ports reach, or one for each (its own)");
  arguments.quantity("spacing", size, "0..16GiB", request.spacing_B,
                     "Between the starts of ports that share a channel (they divide it)");

  arguments.section("Options of compute on the NIC");
  for (const platforms::OffloadSystem& system : platforms::offload_systems()) {
    for (const platforms::OffloadOption& option : system.options) {
      if (!arguments.find(option.name)) {
        arguments.option(
            option.name, option.value, [&](const std::string& text) { request.of_offloads[option.name] = text; },
            option.help);
      }
    }
  }
}

workloads::NodeCount node_count_of(const platforms::Design& design) {
  const unsigned present = design.graph.nodes();
  return {present, has_own_graph(design) ? present : most_nodes_of(design)};
}

workloads::Limits limits_of(const platforms::Design& design, std::uint64_t seed) {
  workloads::Limits limits{design.link.mtu_B, ~0U, ~0U, ~0U, ~0ULL};
  limits.network = facts_of(design);
  limits.seed = seed;
  limits.nodes = node_count_of(design);
  limits.has_own_graph = has_own_graph(design);
  for (const platforms::NodeConfig& node : design.nodes) {
    limits.max_reads = std::min(limits.max_reads, node.nic.max_reads);
    limits.nics = std::min(limits.nics, node.topology.all(pcie::DeviceKind::nic).size());
    limits.gpus = std::min(limits.gpus, node.topology.all(pcie::DeviceKind::gpu).size());
    limits.gpu_bar_B = std::min(limits.gpu_bar_B, node.gpu.bar_B);
    limits.gpu_page_B = std::max(limits.gpu_page_B, node.gpu.page_B);
    limits.is_pcie = limits.is_pcie && node.host_link.is_pcie();
    limits.has_host_cache = limits.has_host_cache || node.host.cache.lines() > 0;
    limits.has_data_cache = limits.has_data_cache || node.nic.data_cache.lines() > 0;
    limits.has_relaxed_ordering = limits.has_relaxed_ordering || node.pcie.is_relaxed || !node.host_link.is_pcie();
  }
  std::ranges::transform(design.nodes, std::back_inserter(limits.ernic_qps), [](const platforms::NodeConfig& node) {
    return node.nic.front_end.limits.is_rc_only ? node.nic.front_end.limits.qps + 1 : 0;
  });
  return limits;
}

std::map<std::string, std::string> describe(const workloads::Options& options) {
  const auto service = static_cast<std::size_t>(std::ranges::find(kServices, options.service) - kServices.begin());
  std::map<std::string, std::string> described = {
      {"memory", sim::split(kMemoryNames, '|').at(static_cast<std::size_t>(options.memory))}};
  const auto add = [&](const char* name, const auto& value) { described[name] = fmt::to_string(value); };
  if (options.iterations != workloads::kEndless) {
    add("iters", options.iterations);
  }
  add("size", fmt::join(options.sizes_B, ","));
  add("window", options.window_B);
  add("ib-dev", fmt::format("nic{}", fmt::join(options.nics, ",nic")));
  add("gpu", options.gpu);
  if (options.duration) {
    add("duration", sim::format_quantity(static_cast<std::uint64_t>(options.duration->count()), sim::Dimension::time));
  }
  if (options.workload.family == workloads::Family::udp) {
    add("channels", options.qps);
    add("rate", options.rate.bps);
    add("rx-depth", options.rx_depth);
    return described;
  }
  add("cold", options.cold);
  if (options.workload.dma) {
    return described;
  }
  std::vector<std::string> pairs;
  std::ranges::transform(options.pairs, std::back_inserter(pairs),
                         [](const sim::NodePair& pair) { return fmt::format("{}>{}", pair.from, pair.to); });
  add("pairs", fmt::join(pairs, ","));
  add("connection", sim::split(kServiceNames, '|').at(service));
  add("threads", options.threads);
  add("warmup", options.warm_up);
  add("pattern", sim::split(workloads::kPatternNames, '|').at(static_cast<std::size_t>(options.pattern)));
  add("stride", options.stride_B);
  add("zipf", options.zipf);
  add("regions", options.regions);
  add("loopback", options.loopback);
  add("random-qp", options.random_depth > 0);
  add("odp", options.on_demand);
  add("mtu", options.mtu_B);
  add("qp", options.qps);
  add("tx-depth", std::max(options.tx_depth, options.random_depth));
  add("rx-depth", options.rx_depth);
  add("inline_size", options.inline_B);
  add("post_list", options.post_list);
  if (options.operation == proto::Operation::write_with_immediate ||
      options.operation == proto::Operation::send_with_immediate) {
    add(proto::is_write(options.operation) ? "write_with_imm" : "send_with_imm", true);
  }
  add("cq-mod", options.cq_moderation);
  add("bidirectional", options.bidirectional);
  add("outs", options.outstanding_reads);
  add("qp-timeout", options.timeout);
  add("retry_count", options.retry_count);
  add("offset", options.offset_B);
  if (proto::is_atomic(options.operation)) {
    add("atomic_type", options.operation == proto::Operation::fetch_add ? "fetch_and_add" : "cmp_and_swap");
  }
  return described;
}

}  // namespace nicsim::cli
