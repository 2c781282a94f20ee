#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/link/config.h"
#include "models/network/headroom.h"
#include "platforms/builder/host_links.h"
#include "platforms/builder/node_config.h"
#include "systems/suet/hardware/config.h"

namespace nicsim::platforms {

/// A node that is an XPU: a SUE-T endpoint in front of a GPU's memory, with no host.
struct XpuConfig {
  explicit XpuConfig(const sim::Params& params)
      : endpoint{params.child("xpu")}, memory(gpu::memory_config(params.child("gpu"))) {}

  xpu::Config endpoint;
  memory::Config memory;
};

/// A platform with every parameter read and checked, before any of it is built.
class Design {
 public:
  /// Keys and values that a workload asks of nodes with NICs. They override a shipped platform, and never the user.
  using Needs = std::vector<std::pair<std::string, std::string>>;

  /// Each override is `KEY=VALUE`. Throws an InputError.
  Design(const std::string& name_or_path, const std::vector<std::string>& overrides, const Needs& needs = {});
  Design(const Design&) = delete;
  Design& operator=(const Design&) = delete;

  sim::Settings settings;
  std::string name;
  std::string description;
  link::Config link;
  network::Config network;
  network::SwitchConfig switches;
  network::Graph graph;
  /// The nodes are all whole machines, or all XPUs that speak `suet`.
  std::deque<NodeConfig> nodes;
  std::deque<XpuConfig> xpus;
  std::optional<xpu::ProtocolConfig> suet;

  /// What the user should know before trusting a run: idle settings, and what the network or a standard has against it.
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Every file that the results depend on, such as a topology file or a kernel's library.
  [[nodiscard]] const std::set<std::string>& files() const { return settings.files(); }

  /// Throws an InputError if the nodes are XPUs, which `user` cannot do with.
  void require_nics(std::string_view user) const;

  // design_links.cpp
  /// With the rate of that node's links.
  [[nodiscard]] link::Config link_of(unsigned node) const;

  [[nodiscard]] link::Config link_of(const network::Link& edge) const;
  [[nodiscard]] network::Reaction reaction_of(network::Vertex vertex) const;
  /// `suet.timeout`, with `auto` worked out.
  [[nodiscard]] sim::Time suet_timeout() const;

 private:
  unsigned count_nodes();
  void add_machines(unsigned count);
  void add_xpus(unsigned count);
  void join_nodes(std::size_t nics);
  void refuse_links_beside_file() const;

  // design_links.cpp
  void find_round_trips();
  void check_link_layer();
  void mark_idle_in_switches() const;
  void mark_idle_in_links() const;
};

}  // namespace nicsim::platforms
