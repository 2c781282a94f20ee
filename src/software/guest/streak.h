#pragma once

#include <algorithm>

#include "software/guest/calls.h"

namespace nicsim::guest {

/// A thread's own time, and its run of looks: reads of the clock and empty polls, in one loop, with nothing else
/// between.
///
/// To ask the simulator at each look would be slow. So a long streak runs ahead by 1/256 of its length before it asks.
/// If something has happened meanwhile, its time is set back to that moment.
class Streak {
 public:
  Time now{};

  [[nodiscard]] std::uint64_t length() const { return looks_ - first_look_; }
  /// Differs from one streak of the thread to the next.
  [[nodiscard]] std::uint64_t identity() const { return first_look_; }

  void look(Time duration) {
    now += duration;
    ++looks_;
    free_reads_ = kFreeReads;
  }

  /// The first few reads at one instant are ordinary code, which takes no time. Returns whether this was a look.
  bool read_clock(Time duration) {
    if (free_reads_ > 0) {
      --free_reads_;
      return false;
    }
    look(duration);
    free_reads_ = 0;
    return true;
  }

  /// Notes where a look comes from. A place that a long streak has not seen shows that its loop has ended.
  bool has_left_loop(std::uint64_t place) {
    if (std::ranges::find(places_, place) != places_.end()) {
      return false;
    }
    places_.at(places_seen_++ % places_.size()) = place;
    return length() > kExactLooks;
  }

  /// Something has happened, in a call that began at `before`. Programs read the clock for each of its `results`.
  void end(Time before, std::uint64_t results = 0) {
    first_look_ = ++looks_;
    places_ = {};
    places_seen_ = 0;
    free_reads_ = now > before ? kFreeReads + results : free_reads_;
  }

  /// The simulation has caught up.
  void renew() { last_ahead_ = looks_ + (length() / kExactLooks); }
  [[nodiscard]] bool may_run_ahead() const { return length() > kExactLooks && looks_ <= last_ahead_; }

 private:
  static constexpr std::uint64_t kFreeReads = 4;

  std::uint64_t looks_ = 0, first_look_ = 0, last_ahead_ = 0, free_reads_ = kFreeReads;
  std::array<std::uint64_t, 16> places_{};
  std::size_t places_seen_ = 0;
};

}  // namespace nicsim::guest
