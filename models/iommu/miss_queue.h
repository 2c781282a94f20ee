#pragma once

#include <functional>

#include "models/iommu/walkers.h"
#include "models/ports/attention.h"
#include "sim/register_file.h"

namespace nicsim::iommu {

/// The misses that wait for software, in order, behind the registers MISS and FILL. Each holds its walker.
class MissQueue {
 public:
  MissQueue(const sim::Scope& scope, sim::RegisterFile& registers, ports::Attention attention,
            std::function<void(WalkerId)> on_answer);

  /// `answer` takes what software writes to FILL.
  void add(WalkerId walker, std::uint64_t address, std::span<std::uint8_t> answer);
  /// Tells software, with the next miss, to empty its own caches of the page table.
  void mark_stale() { is_stale_ = true; }
  /// Answers every miss as if its page were absent.
  void abandon_all() {
    while (!misses_.empty()) {
      answer(0);
    }
  }

 private:
  struct Miss {
    WalkerId walker = 0;
    std::uint64_t address = 0;
    std::span<std::uint8_t> answer;
    sim::Time since{};
  };

  void answer(std::uint64_t entry);

  sim::Scope scope_;
  ports::Attention attention_;
  std::function<void(WalkerId)> on_answer_;
  sim::Ring<Miss> misses_;
  bool is_stale_ = true;
};

}  // namespace nicsim::iommu
