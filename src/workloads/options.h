#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/device/dma_test.h"
#include "proto/transport/qp_attributes.h"
#include "proto/transport/work.h"
#include "proto/wire/opcode.h"
#include "software/os/buffer.h"
#include "workloads/flow_list.h"
#include "workloads/term.h"
#include "workloads/trace_file.h"

namespace nicsim::workloads {

/// By Verb.
inline constexpr std::array kOperations = {proto::Operation::write, proto::Operation::read, proto::Operation::send,
                                           proto::Operation::fetch_add};

/// Only those of `verbs` can be in a scenario. A `bare` one runs with no driver of ours.
enum class Family : std::uint8_t { verbs, udp, bare, xpu, core, card };

/// Which nodes send to which.
enum class Shape : std::uint8_t { pair, incast, permutation, all_to_all };

struct WorkloadInfo {
  std::string_view name;
  Verb verb;
  bool measures_latency;
  std::string_view description;
  /// Set for the workloads of the DMA test engine.
  std::optional<proto::dma_test::Mode> dma{};
  Family family = Family::verbs;
  Shape shape = Shape::pair;

  [[nodiscard]] bool runs_on_xpus() const {
    return family == Family::xpu || verb == Verb::atomic || shape != Shape::pair;
  }
};

inline constexpr auto kWorkloads = std::to_array<WorkloadInfo>({
    {"write_bw", Verb::write, false, "Bandwidth of RDMA WRITE"},
    {"read_bw", Verb::read, false, "Bandwidth of RDMA READ"},
    {"send_bw", Verb::send, false, "Bandwidth of SEND"},
    {"atomic_bw", Verb::atomic, false, "Rate of Fetch and Add, or Compare and Swap"},
    {"write_lat", Verb::write, true, "Latency of RDMA WRITE: half a ping-pong"},
    {"read_lat", Verb::read, true, "Latency of RDMA READ: the whole round trip"},
    {"send_lat", Verb::send, true, "Latency of SEND: half a ping-pong"},
    {"atomic_lat", Verb::atomic, true, "Latency of an atomic: the whole round trip"},
    {"incast", Verb::write, false, "All other nodes WRITE to node0", {}, Family::verbs, Shape::incast},
    {"permutation",
     Verb::write,
     false,
     "Each node WRITEs to one other, drawn from the seed",
     {},
     Family::verbs,
     Shape::permutation},
    {"flows", Verb::write, false, "flows FILE: completion times of the flows in a file, or drawn from its sizes"},
    {"store_bw",
     Verb::write,
     false,
     "Bandwidth of an XPU's stores to another, over SUE-T, or of a core's to OpenCAPI memory",
     {},
     Family::xpu},
    {"load_bw", Verb::read, false, "Bandwidth of an XPU's loads", {}, Family::xpu},
    {"store_lat", Verb::write, true, "Latency of a store: the whole round trip", {}, Family::xpu},
    {"load_lat",
     Verb::read,
     true,
     "Latency of a load, over SUE-T or from OpenCAPI memory: the whole round trip",
     {},
     Family::xpu},
    {"alltoall", Verb::write, false, "Each XPU stores to every other", {}, Family::xpu, Shape::all_to_all},
    {"dma_read_bw", Verb::read, false, "Bandwidth of the NIC's DMA reads, as in pcie-bench",
     proto::dma_test::Mode::read},
    {"dma_write_bw", Verb::write, false, "Bandwidth of its DMA writes", proto::dma_test::Mode::write},
    {"dma_read_write_bw", Verb::write, false, "Reads and writes in turn: the bandwidth of each",
     proto::dma_test::Mode::read_and_write},
    {"dma_read_lat", Verb::read, true, "Latency of a DMA read", proto::dma_test::Mode::read},
    {"dma_write_lat", Verb::write, true, "Latency of a DMA write until its response; on PCIe, until it has left",
     proto::dma_test::Mode::write},
    {"dma_write_read_lat", Verb::write, true, "Latency of a DMA write and then a read of it",
     proto::dma_test::Mode::write_then_read},
    {"reg_read_lat", Verb::read, true, "Latency of a core's read of a NIC register", {}, Family::core},
    {"udp_bw", Verb::send, false, "Bandwidth of UDP from one NIC to the other, with no host", {}, Family::udp},
    {"udp_lat", Verb::send, true, "The round trip of a UDP datagram, likewise", {}, Family::udp},
    {"nanet",
     Verb::send,
     true,
     "UDP channels into rings in host or GPU memory, directly and by a bounce buffer",
     {},
     Family::udp},
    {"mem_bw", Verb::read, false, "Bandwidth of a card's HBM or DDR4 at its ports, as in Shuhai", {}, Family::card},
    {"mem_lat", Verb::read, true, "Latency of one access to it", {}, Family::card},
    {"boot", Verb::read, false, "Firmware alone; its exit status decides the run's", {}, Family::bare},
    {"driver", Verb::read, false, "driver FILE: a driver of your own, as a shared library", {}, Family::bare},
    {"replay", Verb::read, false, "replay FILE: the requests of a trace, each at its time"},
    {"scenario", Verb::read, false, "scenario FILE: several workloads at once, with background load"},
});

/// pcie-bench's, where it varies the size.
inline constexpr std::uint64_t kDmaWindow_B = 8 * sim::kKiB;

enum class Pattern : std::uint8_t { sequential, strided, random, zipf };
inline constexpr std::string_view kPatternNames = "sequential|strided|random|zipf";

/// A workload's options as the user gave them. What is left out gets perftest's default.
struct Request {
  std::optional<std::uint64_t> size_B, iterations, mtu_B, qps, tx_depth, rx_depth, inline_B, post_list, cq_moderation,
      outstanding_reads, timeout, retry_count, window_B, offset_B, threads, gpu, warm_up, stride_B, regions, channels,
      rate_bps, to;
  std::vector<unsigned> from;
  std::optional<Dialect> dialect;
  std::optional<Verb> verb;
  std::optional<Pattern> pattern;
  std::optional<double> zipf, load;
  std::optional<sim::Time> duration;
  /// A key of a scenario sets it.
  bool runs_until_others_end = false;
  std::vector<unsigned> nics;
  /// As --memory gives it. For `hbm` and `ddr`, `memory` is the card's.
  std::string memory_name;
  std::vector<unsigned> ports, targets;
  std::optional<std::uint64_t> spacing_B;
  bool all_sizes = false;
  bool loopback = false, random_qp = false, on_demand = false, cold = false;
  bool bidirectional = false;
  bool writes_with_immediate = false, sends_with_immediate = false;
  bool verify = false;
  std::optional<bool> is_compare_swap;
  proto::Service service = proto::Service::rc;
  software::MemoryKind memory = software::MemoryKind::host;
  /// The options of compute on the NIC, as they were typed, by long name.
  std::map<std::string, std::string> of_offloads;

  [[nodiscard]] Term term() const { return runs_until_others_end ? Term::until_others_end() : Term(duration); }
  /// That of -n, or kEndless if a term ends the workload. Throws an InputError for both.
  [[nodiscard]] std::uint64_t iterations_or(std::uint64_t usual) const;
};

struct NodeCount {
  unsigned present = 2;
  /// The most that the key `nodes` can give. It is `present` if a graph has its own count.
  unsigned most = 2;
};

/// What the platform allows.
struct Limits {
  std::uint32_t link_mtu_B = 0;
  std::uint32_t max_reads = 0;
  // Each of these is the least among the nodes.
  std::size_t nics = 0, gpus = 0;
  std::uint64_t gpu_bar_B = 0;
  // And each of these is true if it is so on any node.
  bool has_data_cache = false, has_relaxed_ordering = false;
  std::uint32_t gpu_page_B = 0;
  bool has_host_cache = false;
  /// By node: the highest QP number of an ERNIC, or 0 for another NIC.
  std::vector<std::uint32_t> ernic_qps{};
  NetworkFacts network{};
  std::uint64_t seed = 0;
  NodeCount nodes{};
  /// Whether every node reaches its NIC over PCIe, and whether the links come from a graph or a topology file.
  bool is_pcie = true, has_own_graph = false;
};

/// How the messages of one size are laid out in a buffer. Each QP has its own run of slots.
struct Slots {
  std::uint32_t size_B = 0;
  std::uint64_t first_B = 0;
  std::uint64_t stride_B = 0;
  std::uint64_t per_qp = 1;
  Pattern pattern = Pattern::sequential;
  double zipf = 0;
};

/// A workload with every choice made.
struct Options {
  WorkloadInfo workload{};
  /// Each is a client and its server.
  std::vector<sim::NodePair> pairs;
  std::vector<std::uint32_t> sizes_B;
  proto::Operation operation{};
  proto::Service service{};
  software::MemoryKind memory{};
  std::uint64_t iterations = 0;  // for each QP
  std::uint32_t mtu_B = 0, qps = 0, tx_depth = 0, rx_depth = 0, inline_B = 0, post_list = 0, cq_moderation = 0;
  std::uint8_t outstanding_reads = 0, timeout = 0, retry_count = 0;
  std::uint64_t window_B = 0, offset_B = 0;
  bool bidirectional = false, verify = false, loopback = false, on_demand = false, cold = false;
  std::uint32_t threads = 1, gpu = 0, regions = 1;
  std::uint64_t warm_up = 0, stride_B = 0;
  Pattern pattern = Pattern::sequential;
  double zipf = 0;
  /// Thread n uses the n-th of these, round and round.
  std::vector<unsigned> nics;
  /// With --random-qp, the messages that each thread keeps in flight. Otherwise 0.
  std::uint32_t random_depth = 0;
  /// Sources never change, and are registered so.
  bool is_constant = false;
  bool may_land_out_of_order = false;
  /// Of all UDP channels together; 0 for as fast as can be.
  sim::BitRate rate{};
  /// If this is set, the workload runs for this long, and not for `iterations`.
  std::optional<sim::Time> duration;
  /// Of options that it was given, and that change nothing here.
  std::vector<std::string> warnings;

  /// The same, with one thread's share of the QPs and of the window.
  [[nodiscard]] Options share_of(std::uint32_t thread) const;

  [[nodiscard]] proto::QpAttributes applied_to(proto::QpAttributes attributes) const;
  /// The receiver of a plain WRITE has no completion, and watches the message's last byte.
  [[nodiscard]] bool polls_buffer() const { return workload.measures_latency && operation == proto::Operation::write; }
  [[nodiscard]] Slots slots(std::uint32_t size_B) const;
  [[nodiscard]] std::uint64_t buffer_B() const;
  [[nodiscard]] std::uint32_t cq_entries() const;
};

/// Throws an InputError for a name that is not among `kWorkloads`, which may suggest one of `names`.
const WorkloadInfo& find_workload(std::string_view name, std::vector<std::string> names = {});

/// Each client and its server, by --from, --to and the workload's shape. Throws an InputError.
std::vector<sim::NodePair> choose_pairs(const WorkloadInfo& workload, const Request& request, NodeCount nodes,
                                        std::uint64_t seed);

/// Throws an InputError for options that do not go together.
Options resolve(std::string_view name, const Request& request, const Limits& limits);
/// The same for `replay`.
Options resolve_replay(const RequestTrace& trace, const Request& request, const Limits& limits);
/// The same for `flows`. Its size is the longest message.
Options resolve_flows(const FlowList& list, const Request& request, const Limits& limits);
/// The same for the UDP workloads. Their channels are `qps`, and the slots of a ring `rx_depth`.
Options resolve_udp(const WorkloadInfo& workload, const Request& request, const Limits& limits);

}  // namespace nicsim::workloads
