#include <fmt/format.h>

#include "models/network/graph.h"

namespace nicsim::network {
namespace {

struct Builder {
  /// Node n gets link n if it has one NIC.
  void attach_nodes(unsigned on_each_switch) {
    for (unsigned nic = 0; nic < nics; ++nic) {
      for (unsigned node = 0; node < nodes; ++node) {
        graph.add({false, node}, {true, node / on_each_switch}, link.rate, link.delay);
      }
    }
  }

  void join(unsigned lower, unsigned upper) {
    graph.add({true, lower}, {true, upper}, {config.uplink_bps.value_or(link.rate.bps)}, link.delay);
  }

  void leaf_spine() {
    attach_nodes(sim::divide_up(nodes, config.leaves));
    for (unsigned leaf = 0; leaf < config.leaves; ++leaf) {
      for (unsigned spine = 0; spine < config.spines; ++spine) {
        join(leaf, config.leaves + spine);
      }
    }
  }

  // Al-Fares et al., SIGCOMM 2008, without the pods that would be empty.
  void fat_tree() {
    unsigned half = 1;
    while (2 * half * half * half < nodes) {
      ++half;
    }
    const std::uint64_t radix = config.radix.value_or(2UL * half);
    if (radix % 2 != 0 || radix / 2 < half) {
      config.params.refuse("radix", fmt::format("for {} nodes it must be even and at least {}", nodes, 2 * half));
    }
    half = static_cast<unsigned>(radix / 2);
    const unsigned in_layer = sim::divide_up(nodes, half * half) * half;
    attach_nodes(half);
    for (unsigned edge = 0; edge < in_layer; ++edge) {
      for (unsigned up = 0; up < half; ++up) {
        join(edge, in_layer + (edge / half * half) + up);
      }
    }
    for (unsigned middle = 0; middle < in_layer; ++middle) {
      for (unsigned up = 0; up < half; ++up) {
        join(in_layer + middle, (2 * in_layer) + (middle % half * half) + up);
      }
    }
  }

  const Config& config;
  const link::Config& link;
  unsigned nodes, nics;
  Graph graph{};
};

}  // namespace

Graph make_graph(const Config& config, const link::Config& link, unsigned nodes, unsigned nics) {
  Builder builder{config, link, nodes, nics};
  if (config.topology == Topology::leaf_spine) {
    builder.leaf_spine();
  } else if (config.topology == Topology::fat_tree) {
    builder.fat_tree();
  } else if (config.topology == Topology::star || nodes > 2) {
    builder.attach_nodes(nodes);
  } else {
    for (unsigned nic = 0; nic < nics; ++nic) {
      builder.graph.add({false, 0}, {false, 1}, link.rate, link.delay);
    }
  }
  builder.graph.find_routes();
  return std::move(builder.graph);
}

}  // namespace nicsim::network
