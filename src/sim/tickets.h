#pragma once

#include <cstdint>
#include <vector>

#include "sim/ring.h"

// Containers for what is in flight. A request carries the ticket of its entry, and its reply finds the entry by that.

namespace nicsim::sim {

/// For entries that end in any order. It grows on demand, and the ticket that was given back last is taken first.
template <class T>
class TicketTable {
 public:
  /// The entry is as its last user left it.
  std::uint32_t take() {
    if (free_.empty()) {
      entries_.emplace_back();
      return size() - 1;
    }
    const std::uint32_t ticket = free_.back();
    free_.pop_back();
    return ticket;
  }
  void give_back(std::uint32_t ticket) { free_.push_back(ticket); }

  T& operator[](std::uint32_t ticket) { return entries_[ticket]; }
  const T& operator[](std::uint32_t ticket) const { return entries_[ticket]; }
  /// Every ticket that has ever been taken is below this.
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(entries_.size()); }
  [[nodiscard]] std::uint32_t in_use() const { return size() - static_cast<std::uint32_t>(free_.size()); }

 private:
  std::vector<T> entries_;
  std::vector<std::uint32_t> free_;
};

/// For entries that leave in the order in which they came. Tickets count the entries, and wrap.
template <class T>
class TicketQueue : Ring<T> {
 public:
  using Ring<T>::empty, Ring<T>::size, Ring<T>::begin, Ring<T>::end, Ring<T>::front, Ring<T>::emplace, Ring<T>::push;

  [[nodiscard]] std::uint32_t first_ticket() const { return first_ticket_; }
  [[nodiscard]] std::uint32_t next_ticket() const { return first_ticket_ + static_cast<std::uint32_t>(size()); }
  [[nodiscard]] bool holds(std::uint32_t ticket) const { return ticket - first_ticket_ < size(); }
  T& at(std::uint32_t ticket) { return begin()[ticket - first_ticket_]; }

  T pop() {
    ++first_ticket_;
    return Ring<T>::pop();
  }
  void drop_front() {
    ++first_ticket_;
    Ring<T>::drop_front();
  }
  /// The tickets go on counting, so that a late reply finds that the queue no longer `holds` its entry.
  void clear() {
    first_ticket_ = next_ticket();
    Ring<T>::clear();
  }

 private:
  std::uint32_t first_ticket_ = 0;
};

}  // namespace nicsim::sim
