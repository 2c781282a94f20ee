#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "config/params.h"

namespace nicsim::network {

/// A network may have `kMostEndpoints` nodes if they are small devices, and `kMostNodes` if they are whole machines.
inline constexpr unsigned kMostNodes = 1024, kMostEndpoints = 4096;
inline constexpr unsigned kMostSwitches = 1024;
inline constexpr std::size_t kMostLinks = 16384;

enum class Topology : std::uint8_t { automatic, star, leaf_spine, fat_tree };
enum class Forwarding : std::uint8_t { cut_through, store_and_forward };
enum class Scheduling : std::uint8_t { strict, round_robin };

/// How the nodes are joined.
struct Config : sim::Section {
  Topology topology = params.choice<Topology>({"topology", "auto", "auto|star|leaf_spine|fat_tree", assumed,
                                               "auto is the links or the file below, or else a cable for two nodes and "
                                               "a star for more or for nodes with no host"});
  sim::Params if_leaf_spine = params.when(topology == Topology::leaf_spine, "network.topology=leaf_spine");
  sim::Params if_fat_tree = params.when(topology == Topology::fat_tree, "network.topology=fat_tree");
  std::uint32_t leaves =
      if_leaf_spine.count({"leaves", "2", "1..512", assumed, "With leaf_spine, the switches that share out the nodes"});
  std::uint32_t spines =
      if_leaf_spine.count({"spines", "2", "1..128", assumed, "With leaf_spine, the switches that join the leaves"});
  std::optional<std::uint64_t> radix = if_fat_tree.automatic(
      {"radix", "auto", "auto|2..28", assumed, "With fat_tree, the ports of a switch; auto is the fewest that will do"},
      sim::Dimension::count);
  std::optional<std::uint64_t> uplink_bps = params.automatic(
      {"uplink_rate", "auto", "auto|10Gbps..800Gbps", assumed, "Rate of the links between switches; auto is link.rate"},
      sim::Dimension::rate);
  std::string links =
      params.text({"links", "none", "TEXT", assumed, "Any graph, as in: node0-switch0, switch0-switch1 400Gbps 1us"});
  std::string file = params.path({"file", "none", "FILE", assumed, "A topology file of HPCC or SimAI"});
};

/// The parameters of every Ethernet switch. They describe no particular product.
struct SwitchConfig : sim::Section {
  sim::Frequency clock = params.frequency({"clock", "1GHz", "10MHz..10GHz", assumed, "Clock of an Ethernet switch"});
  sim::Cycles ingress_cycles = params.cycles(
      {"ingress_cycles", "300", "1..100000", assumed, "Cycles through the receiver and the look-up, to a queue"});
  sim::Cycles egress_cycles =
      params.cycles({"egress_cycles", "100", "1..100000", assumed, "Cycles from a queue to the line"});
  sim::Cycles mac_cycles = params.cycles({"mac_cycles", "50", "1..100000", assumed,
                                          "LLR and CBFC see a frame after so many of the ingress cycles, or all"});
  Forwarding forwarding =
      params.choice<Forwarding>({"forwarding", "cut_through", "cut_through|store_and_forward", assumed,
                                 "A frame goes on once its first 64 B have come, or all of it"});
  Scheduling scheduling =
      params.choice<Scheduling>({"scheduling", "strict", "strict|round_robin", assumed,
                                 "The highest priority of a port goes first, or each sends a frame in turn"});
  std::optional<std::uint64_t> buffer_B =
      params.automatic({"buffer", "auto", "auto|64KiB..64GiB", assumed,
                        "The buffer of all ports, with their headroom; auto is 512KiB a port and at least 32MiB"},
                       sim::Dimension::size);
  std::uint32_t cell_B = params.size({"cell", "128", "64..512", assumed, "Frames take whole cells of this size"});
  std::uint32_t alpha_percent = params.count(
      {"alpha_percent", "25", "1..6400", assumed,
       "The dynamic threshold: what a lossless input or a lossy queue may hold, of the free shared buffer"});
  std::optional<std::uint64_t> headroom_B =
      params.automatic({"headroom", "auto", "auto|0..1GiB", assumed,
                        "Room for what comes after a pause, for each port and lossless class; auto is the bound"},
                       sim::Dimension::size);
  std::uint32_t xon_gap_B =
      params.size({"xon_gap", "16KiB", "0..1GiB", assumed, "A pause ends this far below the threshold"});
  sim::Time watchdog_time =
      params.time({"watchdog", "100ms", "0..10s", assumed,
                   "A queue that is paused this long drops its frames until the pause ends; 0 for never"});
  bool has_ecn = params.flag({"ecn", "true", "false|true", assumed, "Frames are marked as they leave a long queue"});
  // NVIDIA's defaults: Onyx's for lossless RoCE, and default_ecn_red_conf of Cumulus Linux 5, which has the share.
  std::uint32_t ecn_min_B =
      params.size({"ecn_min", "150000", "0..1GiB", spec,
                   "The queue length from which some frames are marked, as on NVIDIA's switches"});
  std::uint32_t ecn_max_B =
      params.size({"ecn_max", "1500000", "0..1GiB", spec, "The queue length above which all frames are marked"});
  std::uint32_t ecn_percent =
      params.count({"ecn_percent", "100", "0..100", spec, "The share that is marked just below switch.ecn_max"});

  [[nodiscard]] sim::Cycles cycles_in_mac() const { return std::min(mac_cycles, ingress_cycles); }

  void check() const {
    params.only_if(has_ecn, "ecn_*", "switch.ecn=true");
    if (ecn_min_B > ecn_max_B) {
      params.refuse("ecn_min", "it must not be above switch.ecn_max, which is " + std::to_string(ecn_max_B) + " B");
    }
  }
};

}  // namespace nicsim::network
