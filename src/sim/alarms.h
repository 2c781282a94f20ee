#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "sim/units.h"

namespace nicsim::sim {

/// One alarm for each of many owners, such as QPs or sessions, which are numbered from 0. Alarms ring in order of time,
/// and then of their owners' numbers. An alarm is never put off: an owner whose deadline has moved on sets it again
/// when it rings, so that moving a deadline costs nothing.
class Alarms {
 public:
  /// Has no effect if the owner's alarm already rings at `at` or earlier. Returns whether it had one.
  bool set(std::uint32_t owner, Time at) {
    if (owner >= times_.size()) [[unlikely]] {
      times_.resize(owner + 1, kNever);
    }
    const bool is_earlier = at < times_[owner];
    if (is_earlier) {
      heap_.emplace(times_[owner] = at, owner);
    }
    return is_earlier;
  }
  void cancel(std::uint32_t owner) {
    if (owner < times_.size()) {
      times_[owner] = kNever;
    }
  }

  /// When to call `take_due` next. An alarm that was cancelled or brought forward counts until its old time.
  [[nodiscard]] Time next() const { return heap_.empty() ? kNever : heap_.top().first; }

  /// Clears the first alarm that has rung by `now`, and returns its owner.
  std::optional<std::uint32_t> take_due(Time now) {
    while (next() <= now) {
      const auto [at, owner] = heap_.top();
      heap_.pop();
      if (times_[owner] == at) {
        times_[owner] = kNever;
        return owner;
      }
    }
    return std::nullopt;
  }

 private:
  using Entry = std::pair<Time, std::uint32_t>;

  std::vector<Time> times_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
};

}  // namespace nicsim::sim
