#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "models/roce/queue_pair.h"
#include "sim/clock.h"
#include "sim/simulation.h"

namespace nicsim::roce {

/// One timer for each QP. Putting a deadline off, which every ACK does, touches only the QP.
class Timers {
 public:
  Timers(const sim::Scope& scope, const sim::Clock& clock, Contexts& contexts, std::function<void(QueuePair&)> expire)
      : scope_(scope), clock_(clock), contexts_(contexts), expire_(std::move(expire)) {}

  void set(QueuePair& qp, std::optional<std::chrono::nanoseconds> delay) {
    // The longest ACK timeout is 2.4 hours, which is past the end of simulated time.
    constexpr std::chrono::nanoseconds kPastTheEnd = std::chrono::minutes(61);
    qp.timer_deadline = delay ? clock_.edge_after(scope_.now() + std::min(*delay, kPastTheEnd)) : sim::kNever;
    enqueue(qp);
  }

 private:
  using Entry = std::pair<sim::Time, std::uint32_t>;

  void enqueue(QueuePair& qp) {
    // Looking at least this often keeps a stopped timer from holding up the end of a run.
    constexpr sim::Time kLongestSleep = std::chrono::seconds(1);
    if (qp.timer_deadline < qp.timer_entry) {
      qp.timer_entry = std::min(qp.timer_deadline, scope_.now() + kLongestSleep);
      heap_.emplace(qp.timer_entry, qp.index());
      process_.wake_at(qp.timer_entry);
    }
  }

  void run() {
    while (!heap_.empty() && process_.reached(heap_.top().first)) {
      const auto [at, index] = heap_.top();
      heap_.pop();
      QueuePair& qp = *contexts_.qps[index];
      if (at != qp.timer_entry) {
        continue;
      }
      qp.timer_entry = sim::kNever;
      if (qp.timer_deadline <= at) {
        qp.timer_deadline = sim::kNever;
        expire_(qp);
      }
      enqueue(qp);
    }
  }

  sim::Scope scope_;
  sim::Clock clock_;
  Contexts& contexts_;
  std::function<void(QueuePair&)> expire_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
};

}  // namespace nicsim::roce
