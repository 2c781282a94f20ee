#pragma once

#include <cstdint>
#include <vector>

#include "sim/random.h"
#include "sim/zipf.h"
#include "workloads/options.h"

namespace nicsim::workloads {

/// The offsets of each QP's messages. The sender and the receiver each step through their own copy.
class SlotSequence {
 public:
  /// It begins at each QP's `first` message.
  SlotSequence(const Slots& slots, std::uint32_t qps, std::uint64_t seed, std::uint64_t first)
      : slots_(slots), zipf_(slots.per_qp, slots.zipf), seed_(seed), taken_(qps, first) {}

  std::uint64_t next(std::uint32_t qp) {
    return slots_.first_B + (((qp * slots_.per_qp) + (pick(qp, taken_[qp]++) % slots_.per_qp)) * slots_.stride_B);
  }

 private:
  [[nodiscard]] std::uint64_t pick(std::uint32_t qp, std::uint64_t turn) const {
    if (slots_.pattern < Pattern::random) {
      return turn;
    }
    sim::Random random(seed_ + qp, turn);
    // A prime above any number of slots scatters the ranks, so that popular slots are not neighbours.
    constexpr std::uint64_t kPrime = 2654435761;
    return slots_.pattern == Pattern::random ? random.next() : zipf_.draw(random) * kPrime;
  }

  Slots slots_;
  sim::Zipf zipf_;
  std::uint64_t seed_;
  std::vector<std::uint64_t> taken_;
};

}  // namespace nicsim::workloads
