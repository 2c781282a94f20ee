#pragma once

#include <memory>
#include <vector>

#include "models/roce/config.h"
#include "models/roce/queue_pair.h"
#include "sim/simulation.h"

namespace nicsim::roce {

/// Counts what the transport keeps on chip for its QPs besides their contexts. It changes no timing.
class QpStorage {
 public:
  QpStorage(const sim::Scope& scope, const Config& config);

  void add_qp(QueuePair& qp);
  /// Gives a connected QP its window for selective repeat, whose size depends on the path MTU.
  void make_room(const QueuePair& qp);
  void show(const QueuePair& qp) {
    if (requests_.is_watched()) [[unlikely]] {
      show_levels(qp);
    }
  }

 private:
  void show_levels(const QueuePair& qp);

  sim::Scope scope_;
  std::shared_ptr<proto::Tallies> tallies_ = std::make_shared<proto::Tallies>();
  sim::Gauge requests_;
  sim::Gauge fetches_;
  sim::Gauge records_;
  sim::Gauge timers_;
  sim::Gauge windows_;
  // These two have an entry for each QP, by its index.
  std::vector<std::uint64_t> shown_held_B_;
  std::vector<std::uint64_t> windows_B_;
  std::uint64_t total_held_B_ = 0;
};

}  // namespace nicsim::roce
