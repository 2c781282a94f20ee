#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <utility>

#include "sim/clock.h"
#include "sim/inbox.h"

namespace nicsim::slot {

/// The processes that were refused, and are woken once when they may ask again.
class Waiters {
 public:
  void add(sim::Process& process) {
    if (std::ranges::count(processes_, &process) == 0) {
      processes_.push_back(&process);
    }
  }
  void wake_at(sim::Time at) {
    std::ranges::for_each(processes_, [at](sim::Process* process) { process->wake_at(at); });
    processes_.clear();
  }

 private:
  boost::container::small_vector<sim::Process*, 2> processes_;
};

/// A FIFO between processes of one clock. Each end sees what the other has done at a later edge, so their order within
/// a cycle does not matter. A process that is told no is woken when the answer may change.
template <class T>
class Fifo {
 public:
  Fifo(const sim::Clock& clock, std::uint32_t its_capacity) : capacity(its_capacity), clock_(clock) {}

  std::uint32_t capacity;

  bool has_room(sim::Process& writer, std::uint32_t count = 1) {
    if (items_.size() + count > capacity) {
      writers_.add(writer);
      return false;
    }
    return items_.size() + just_read_ + count <= capacity || writer.reached(room_seen_at_);
  }

  void write(sim::Time now, const T& item, sim::Cycles latency = {1}) {
    sim::ensure(items_.size() < capacity, "a full FIFO was written");
    const sim::Time at = items_.emplace(clock_.edge_after(now, latency), item).at;
    ++written_;
    if (reader_ != nullptr) {
      std::exchange(reader_, nullptr)->wake_at(at);
    }
  }

  bool ready(sim::Process& reader) {
    reader_ = items_.empty() ? &reader : reader_;
    return !items_.empty() && reader.reached(items_.front().at);
  }

  [[nodiscard]] const T& front() const { return items_.front().value; }

  T read(sim::Time now) {
    just_read_ = now < room_seen_at_ ? just_read_ + 1 : 1;
    free_room(now);
    return items_.pop().value;
  }

  void clear(sim::Time now) {
    items_.clear();
    written_ = just_read_ = 0;
    free_room(now);
  }

  [[nodiscard]] std::size_t size() const { return items_.size(); }
  /// The items that have been written since the FIFO was last cleared.
  [[nodiscard]] std::uint64_t written() const { return written_; }

 private:
  void free_room(sim::Time now) {
    room_seen_at_ = clock_.edge_after(now, {1});
    writers_.wake_at(room_seen_at_);
  }

  sim::Clock clock_;
  sim::Ring<sim::Timed<T>> items_;
  std::uint64_t written_ = 0;
  std::uint32_t just_read_ = 0;
  sim::Time room_seen_at_{};
  sim::Process* reader_ = nullptr;
  Waiters writers_;
};

}  // namespace nicsim::slot
