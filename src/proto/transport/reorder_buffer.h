#pragma once

#include <algorithm>
#include <cstdint>

#include "proto/wire/ids.h"
#include "sim/pool.h"
#include "sim/ring.h"

namespace nicsim::proto {

/// For selective repeat: the frames that arrived beyond a gap, until their turn comes.
class ReorderBuffer {
 public:
  [[nodiscard]] bool empty() const { return slots_.empty(); }
  /// One past the newest PSN that is held.
  [[nodiscard]] Psn end() const { return first_ + static_cast<std::uint32_t>(slots_.size()); }

  [[nodiscard]] std::uint64_t size_B() const {
    std::uint64_t total_B = 0;
    for (const sim::BufferRef& frame : slots_) {
      total_B += frame ? frame->size() : 0;
    }
    return total_B;
  }

  void hold(Psn expected, Psn psn, sim::BufferRef frame) {
    advance(expected);
    while (end() <= psn) {
      slots_.push(nullptr);
    }
    slots_[psn.since(first_)] = std::move(frame);
  }

  /// The frame with the expected PSN, if it is held.
  sim::BufferRef take(Psn expected) {
    advance(expected);
    return empty() ? nullptr : std::move(slots_.front());
  }

  /// The length of the gap that begins at the expected PSN.
  [[nodiscard]] std::uint32_t first_gap() const {
    const auto* held = std::ranges::find_if(slots_, [](const sim::BufferRef& frame) { return frame != nullptr; });
    return static_cast<std::uint32_t>(held - slots_.begin());
  }

  /// Forgets what lies before `expected`.
  void advance(Psn expected) {
    for (; !empty() && first_ < expected; ++first_) {
      slots_.pop();
    }
    first_ = expected;
  }

  void clear() { slots_.clear(); }

 private:
  sim::Ring<sim::BufferRef> slots_;
  Psn first_;
};

}  // namespace nicsim::proto
