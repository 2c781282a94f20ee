#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "models/link/config.h"
#include "models/network/endpoints.h"
#include "platforms/builder/node_config.h"

namespace nicsim::platforms {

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
  /// The nodes are all machines with NICs, or else this is empty and they are all `endpoints` of one `node_kind`.
  std::deque<NodeConfig> nodes;
  const network::NodeKind* node_kind = nullptr;
  std::unique_ptr<network::Endpoints> endpoints;

  /// What the user should know before trusting a run: idle settings, and what the network or a standard has against it.
  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> all = graph.warnings;
    std::ranges::move(settings.idle_settings(), std::back_inserter(all));
    return all;
  }

  /// Throws an InputError that names `user` if the nodes have no NICs.
  void require_nics(std::string_view user) const;

  /// The configuration of the links, with the rate and the delay of that node's.
  [[nodiscard]] link::Config link_of(unsigned node) const { return link_of(graph.link_at({{false, node}, 0})); }
  // design_links.cpp
  [[nodiscard]] link::Config link_of(const network::Link& edge) const;
  [[nodiscard]] network::Reaction reaction_of(network::Vertex vertex) const;

 private:
  unsigned count_nodes();
  void add_machines(unsigned count);
  void add_endpoints(unsigned count);
  void join_nodes(unsigned count, std::size_t nics);
  void refuse_links_beside_file() const;

  /// Adds a warning for each thing that a standard forbids. The model runs it all the same. It is in standards.cpp.
  void warn_of_forbidden_values();

  // design_links.cpp
  void find_round_trips();
  void check_link_layer();
  void mark_idle_in_switches() const;
  void mark_idle_in_links() const;
};

}  // namespace nicsim::platforms
