#pragma once

#include <memory>

#include "models/network/graph.h"
#include "models/network/headroom.h"
#include "models/ports/ethernet_ports.h"
#include "sim/simulation.h"

namespace nicsim::network {

/// A node that is no machine with a NIC. It has one Ethernet port, and runs no programs.
class Endpoint : public sc_core::sc_module {
 public:
  using sc_module::sc_module;

  virtual sim::Initiator<ports::Line>& line_tx() = 0;
  virtual sim::Target<ports::Line>& line_rx() = 0;
};

/// The parameters of all endpoints of a platform. A method may throw an InputError.
class Endpoints {
 public:
  virtual ~Endpoints() = default;

  /// Checks the parameters of the links and the network, and sets those that the endpoints need, before the nodes are
  /// joined.
  virtual void fit(link::Config& link, Config& network) const = 0;
  [[nodiscard]] virtual Reaction reaction_of(unsigned node) const = 0;
  /// Gets each node's link, once the round trips are known. Returns what the user should be warned of.
  virtual std::vector<std::string> settle(const link::Config& common, std::vector<link::Config> links) = 0;

  /// For `nicsim describe`: the keys that are `auto`, each with its value at node0.
  [[nodiscard]] virtual std::vector<std::vector<std::string>> automatic_values() const { return {}; }
  [[nodiscard]] virtual proto::MacAddress address_of(unsigned node) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Endpoint> build(const char* name, const sim::Scope& scope) const = 0;
  /// Adds warnings after a run in which no fault was injected and nothing was lost.
  virtual void review(sim::Simulation& /*simulation*/) const {}
};

/// A part of a system: a kind of node, and a choice of the key `endpoint`.
struct NodeKind {
  /// The value of `endpoint`, and the name of a node's port in counters.
  std::string_view name;
  /// What messages call such nodes.
  std::string_view plural;
  /// The most nodes that `--trace` can tell apart.
  unsigned most_traced = kMostEndpoints;
  /// Reads the keys of so many nodes.
  std::function<std::unique_ptr<Endpoints>(sim::Settings&, unsigned nodes)> read;
};

}  // namespace nicsim::network
