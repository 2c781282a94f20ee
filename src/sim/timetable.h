#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "sim/pool.h"

namespace nicsim::sim {

/// The time of each member of a train. A train is a run of alike transfers, such as the TLPs of one DMA, that travels
/// through the simulator as one message. Its times never fall.
///
/// A train is cut wherever something else comes between its members. The parts share one array, in which each stage
/// overwrites the times of the members that it has dealt with.
class Timetable {
 public:
  Timetable() = default;
  explicit Timetable(BufferPool& pool) : times_(pool.take_times()), begin_(times_->data()), end_(begin_) {}
  Timetable(BufferPool& pool, Time only) : Timetable(pool) { *end_++ = only; }

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(end_ - begin_); }
  /// How many members of the whole train come before this part.
  [[nodiscard]] std::uint32_t position() const { return static_cast<std::uint32_t>(begin_ - times_->data()); }

  [[nodiscard]] Time operator[](std::uint32_t index) const { return begin_[index] + delay_; }
  [[nodiscard]] Time front() const { return *begin_ + delay_; }
  [[nodiscard]] Time back() const { return end_[-1] + delay_; }

  /// How many members have a time of at most `limit`. The caller knows that the first `known` do.
  [[nodiscard]] std::uint32_t count_until(Time limit, std::uint32_t known = 0) const {
    if (back() <= limit) {
      return size();
    }
    // A binary search without branches costs less than a scan whose end is mispredicted.
    limit -= delay_;
    const Time* first = begin_ + known;
    for (std::ptrdiff_t left = end_ - first; left > 1; left -= left >> 1) {
      first = first[(left >> 1) - 1] <= limit ? first + (left >> 1) : first;
    }
    return static_cast<std::uint32_t>(first - begin_);
  }

  /// Adds members, whose times the caller fills in. Only the maker of a train may call it.
  std::span<Time> extend(std::uint32_t count) {
    ensure(size() + count <= BufferPool::kMostTimes, "a train is too long");
    return {std::exchange(end_, end_ + count), count};
  }
  void push_back(Time time) { extend(1).front() = time; }

  void delay(Time by) { delay_ += by; }

  /// Returns the stored times for the caller to overwrite, and the delay that it must add to each when it reads it.
  std::pair<std::span<Time>, Time> open() { return {{begin_, end_}, std::exchange(delay_, {})}; }

  /// Replaces each time, in order, with what `retime` makes of it.
  template <class Function>
  void retime(const Function& retime) {
    const auto [times, delay] = open();
    for (Time& time : times) {
      time = retime(time + delay);
    }
  }

  /// Holds each member back until `latest`, and then moves `latest` on to it. So trains leave in order of time.
  void follow(Time& latest) {
    retime([&latest](Time time) { return latest = std::max(latest, time); });
  }

  void keep_front(std::uint32_t count) { end_ = begin_ + count; }
  void drop_front(std::uint32_t count) { begin_ += count; }

  /// Takes `next` back in, if it is the part of the same train that follows this one.
  bool rejoin(const Timetable& next) {
    const bool follows = end_ == next.begin_ && delay_ == next.delay_ && times_ == next.times_;
    if (follows) {
      end_ = next.end_;
    }
    return follows;
  }

 private:
  TimesRef times_;
  Time* begin_ = nullptr;
  Time* end_ = nullptr;
  Time delay_{};
};

}  // namespace nicsim::sim
