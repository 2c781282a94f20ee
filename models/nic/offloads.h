#pragma once

#include "models/cmac/cmac.h"
#include "models/nic/offload.h"
#include "models/roce/config.h"
#include "models/roce/front_end.h"

namespace nicsim::nic {

/// The offloads that a node has switched on, in the order in which they are built.
using OffloadConfigs = std::vector<const OffloadConfig*>;
OffloadConfigs read_offloads(const sim::Params& node);

/// All offloads of one NIC. Most NICs have none.
class Offloads {
 public:
  explicit Offloads(const OffloadConfigs& configs) : configs_(configs) {}

  /// Returns the front end for the engine: `rings`, behind the queues of the offloads if there are any.
  std::unique_ptr<roce::FrontEnd> add_queues_to(std::unique_ptr<roce::FrontEnd> rings);

  struct Site {
    sim::Scope scope;
    const roce::Config& config;
    const link::Config& link;
    AddToBar add_to_bar;
  };
  /// Builds them, and binds the engine to the MAC through those that step in between.
  void build(const Site& site, roce::Engine& engine, cmac::Cmac& mac);

  std::vector<HostPortStage> before_tlb, after_tlb;

  void reset();
  [[nodiscard]] bool is_quiet() const;
  void describe(software::NicInfo& info);

 private:
  const OffloadConfigs& configs_;
  roce::OnChipQueues* queues_ = nullptr;
  std::optional<roce::OffloadSockets> sockets_;
  std::vector<std::unique_ptr<Offload>> built_;
};

}  // namespace nicsim::nic
