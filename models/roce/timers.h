#pragma once

#include <functional>
#include <optional>

#include "models/roce/queue_pair.h"
#include "sim/alarms.h"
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
    set_alarm(qp);
  }

 private:
  void set_alarm(const QueuePair& qp) {
    // Looking at least this often keeps a stopped timer from holding up the end of a run.
    constexpr sim::Time kLongestSleep = std::chrono::seconds(1);
    const sim::Time at = std::min(qp.timer_deadline, scope_.now() + kLongestSleep);
    if (qp.timer_deadline != sim::kNever && alarms_.set(qp.index(), at)) {
      process_.wake_at(at);
    }
  }

  void run() {
    while (const std::optional index = alarms_.take_due(scope_.now())) {
      QueuePair& qp = *contexts_.qps[*index];
      if (qp.timer_deadline <= scope_.now()) {
        qp.timer_deadline = sim::kNever;
        expire_(qp);
      }
      set_alarm(qp);
    }
    process_.wake_at(alarms_.next());
  }

  sim::Scope scope_;
  sim::Clock clock_;
  Contexts& contexts_;
  std::function<void(QueuePair&)> expire_;
  sim::Alarms alarms_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
};

}  // namespace nicsim::roce
