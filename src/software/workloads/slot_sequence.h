#pragma once

#include <cstdint>
#include <vector>

#include "sim/random.h"
#include "software/workloads/options.h"

namespace nicsim::workloads {

/// The offsets of each QP's messages. The sender and the receiver each step through their own copy.
class SlotSequence {
 public:
  SlotSequence(const Slots& slots, std::uint32_t qps, std::uint64_t seed) : slots_(slots), seed_(seed), taken_(qps) {}

  std::uint64_t next(std::uint32_t qp) {
    const std::uint64_t turn = taken_[qp]++;
    const std::uint64_t pick = slots_.is_random ? sim::Random(seed_ + qp, turn).next() : turn;
    return slots_.first_B + (((qp * slots_.per_qp) + (pick % slots_.per_qp)) * slots_.stride_B);
  }

 private:
  Slots slots_;
  std::uint64_t seed_;
  std::vector<std::uint64_t> taken_;
};

}  // namespace nicsim::workloads
