#pragma once

#include <utility>

#include "sim/calendar.h"
#include "sim/error.h"
#include "sim/ring.h"

namespace nicsim::sim {

/// A message and the instant at which it arrives.
template <class T>
struct Timed {
  Time at{};
  T value{};
};

/// Messages on their way to a process, in order of arrival. Senders that run ahead post in no fixed order, so a type of
/// message with several senders has a `rank()`: of two that arrive together, the lower rank is first.
template <class T>
class Inbox {
 public:
  explicit Inbox(Process& process) : process_(process) {}

  void post(Time at, T&& message) {
    // A message for the present instant would race with the process that takes it.
    ensure(at > process_.now(), "a message was posted with no delay");
    const bool is_first = empty() || at < messages_.front().at;
    const bool is_last = empty() || at > messages_.back().at;
    messages_.emplace(at, std::move(message));
    if (!is_last) [[unlikely]] {
      sort_back();
    }
    // The process asks for the later ones when it has taken the first.
    if (is_first) {
      process_.wake_at(at);
    }
  }
  void post(Time at, const T& message) { post(at, T(message)); }

  [[nodiscard]] bool empty() const { return messages_.empty(); }
  [[nodiscard]] Time next_arrival() const { return empty() ? kNever : messages_.front().at; }

  /// True if a message has arrived. If not, the process is woken when one does.
  bool ready() { return !empty() && process_.reached(messages_.front().at); }

  T& front() { return messages_.front().value; }
  T& back() { return messages_.back().value; }
  T pop() {
    T message = std::move(front());
    messages_.drop_front();
    return message;
  }
  Timed<T> pop_timed() { return messages_.pop(); }

 private:
  [[gnu::noinline]] void sort_back() {
    messages_.sort_back([](const Timed<T>& a, const Timed<T>& b) {
      if constexpr (requires { a.value.rank(); }) {
        return a.at < b.at || (a.at == b.at && a.value.rank() < b.value.rank());
      } else {
        return a.at < b.at;
      }
    });
  }

  Process& process_;

  Ring<Timed<T>> messages_;
};

}  // namespace nicsim::sim
