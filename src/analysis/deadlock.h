#pragma once

#include "analysis/network.h"
#include "sim/simulation.h"

namespace nicsim::analysis {

/// Tells a deadlock of pauses or credits from a peer that only pauses for long, and says so once.
class DeadlockFinder {
 public:
  /// A watchdog in the switches drops the frames of a queue that is stuck.
  DeadlockFinder(sim::Simulation& simulation, const Network& network, bool has_watchdog)
      : simulation_(simulation), network_(network), has_watchdog_(has_watchdog) {}

  /// The queue has sent nothing for `patience`. Throws a RunError for a deadlock that no watchdog will break.
  void on_stuck(Network::Queue queue, sim::Time patience);

 private:
  sim::Simulation& simulation_;
  const Network& network_;
  bool has_watchdog_;
  bool has_warned_of_storm_ = false;
  bool has_warned_of_deadlock_ = false;
};

}  // namespace nicsim::analysis
