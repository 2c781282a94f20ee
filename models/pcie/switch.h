#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/pcie/config_space.h"
#include "models/pcie/port.h"

namespace nicsim::pcie {

/// A store-and-forward switch, which routes by what software has written to its bridges (2.2.4). A TLP holds its
/// ingress credits until it has left. A TLP between two downstream ports turns round here, unless Access Control
/// Services (ACS) redirect it to the root (P2P Request Redirect, 6.12.1.1).
class Switch : public sc_core::sc_module {
 public:
  /// A link, and what is at its far end.
  struct Neighbour {
    std::string name;
    Config link;
  };

  /// The last neighbour is upstream.
  Switch(const sc_core::sc_module_name& name, const sim::Scope& scope, const std::vector<Neighbour>& neighbours,
         bool redirects);

  Port& upstream() { return *ports_.back(); }
  Port& downstream(std::size_t index) { return *ports_.at(index); }

 private:
  void end_of_elaboration() override;
  void on_received(std::size_t ingress, TrainPtr& arrived);
  void answer(TlpTrain& request);
  void on_sent(std::size_t egress, const TlpTrain& train);

  sim::Scope scope_;
  sim::Time latency_;
  bool redirects_;
  ConfigSpace upstream_bridge_ = ConfigSpace::bridge();
  std::vector<ConfigSpace> bridges_;  // of the downstream ports
  std::vector<std::unique_ptr<Port>> ports_;
};

}  // namespace nicsim::pcie
