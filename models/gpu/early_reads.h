#pragma once

#include <vector>

#include "sim/simulation.h"
#include "sim/storage.h"

namespace nicsim::gpu {

/// Finds, untimed, a program that has seen a completion and reads GPU memory before the data has landed.
class EarlyReads {
 public:
  EarlyReads(const sim::Scope& scope, sim::Storage& memory);

  /// Software has taken a completion from a CQ.
  void on_completion() { completion_seen_at_ = scope_.now(); }

 private:
  struct Read {
    sim::AddressRange range;
    sim::Time at;
    sim::Time completion_seen_at;
  };

  void on_read(sim::AddressRange range);
  void on_write(sim::AddressRange range, std::uint32_t began);

  sim::Scope scope_;
  sim::Time completion_seen_at_{};
  /// The program's reads that a write which is still on its way might overlap.
  std::vector<Read> reads_;
  bool has_warned_ = false;
  sim::Counter early_ =
      scope_.counter("early_reads", "reads", "Reads by a program that came after a completion and before its data");
};

}  // namespace nicsim::gpu
