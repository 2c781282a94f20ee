#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <systemc>
#include <utility>
#include <vector>

#include "sim/units.h"

namespace nicsim::sim {

class Process;

/// The time of the SystemC kernel, which lags behind `Calendar::now()` while the calendar runs ahead.
inline Time kernel_time() {
  return Time(static_cast<std::int64_t>(sc_core::sc_get_curr_simcontext()->time_stamp().value()));
}

/// When the SystemC kernel next has something to do.
Time next_kernel_activity();

/// The TLM timing annotation that stands for the instant `at`.
inline sc_core::sc_time delay_until(Time at) {
  return sc_core::sc_time::from_value(static_cast<std::uint64_t>((at - kernel_time()).count()));
}

/// The instant that a TLM timing annotation stands for.
inline Time time_after(const sc_core::sc_time& delay) {
  return kernel_time() + Time(static_cast<std::int64_t>(delay.value()));
}

/// Runs every Process in order of time, then of construction, from one SystemC method.
/// With shortcuts it goes on without the kernel until something else in the kernel is due.
class Calendar : public sc_core::sc_module {
 public:
  Calendar(const sc_core::sc_module_name& name, bool shortcuts);

  [[nodiscard]] Time now() const { return running_ ? now_ : kernel_time(); }
  [[nodiscard]] bool idle() const { return agenda_.empty() && foreign_requests == 0; }
  /// Those that targets from outside the kit have yet to answer.
  std::uint64_t foreign_requests = 0;
  [[nodiscard]] bool shortcuts() const { return shortcuts_; }
  void turn_shortcuts_off() { shortcuts_ = false; }

  /// Notifies a SystemC event for the instant `at`. Processes, and the socket handlers that they call,
  /// must use this: it keeps the calendar from running past that instant.
  void notify(sc_core::sc_event& event, Time at) {
    event.notify(delay_until(at));
    kernel_due_ = std::min(kernel_due_, at);
  }

  /// Stops the simulation. `rethrow_failure` raises the first such exception outside the kernel,
  /// which would otherwise turn it into a SystemC report.
  void fail(std::exception_ptr failure);
  void rethrow_failure() const;
  [[nodiscard]] Time failed_at() const { return failed_at_; }

  [[nodiscard]] std::uint64_t kernel_events() const { return kernel_events_; }
  [[nodiscard]] std::uint64_t process_runs() const { return process_runs_; }

 private:
  friend class Process;
  SC_HAS_PROCESS(Calendar);

  struct Entry {
    Time due;
    Process* process;
  };

  void schedule(Process& process, Time due);

  void dispatch();
  void run_due_processes();

  /// Sorted, with the next at the back. Most wake-ups are soon, so they pass few others.
  std::vector<Entry> agenda_;
  std::uint32_t process_count_ = 0;
  sc_core::sc_event wake_;
  Time now_{};
  Time kernel_due_{};
  bool running_ = false;
  bool shortcuts_;

  std::uint64_t kernel_events_ = 0;
  std::uint64_t process_runs_ = 0;
  std::exception_ptr failure_;
  Time failed_at_{};
};

/// A method that sleeps until it has work. It keeps only its earliest wake-up, so each run must ask
/// for the next one, and must do nothing when nothing is due.
class Process {
 public:
  Process(Calendar& calendar, std::function<void()> body)
      : calendar_(calendar), body_(std::move(body)), order_(calendar.process_count_++) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] Time now() const { return calendar_.now(); }

  void wake_at(Time time) {
    if (time < due_) {
      calendar_.schedule(*this, time);
    }
  }
  void wake() { wake_at(now()); }

  /// True once `time` has come. Until then, asks to be woken at it.
  bool reached(Time time) {
    if (time <= now()) {
      return true;
    }
    wake_at(time);
    return false;
  }

  /// Like `reached`, but with shortcuts time moves on to `time` if nothing else is due until then.
  bool advance_to(Time time) {
    Calendar& calendar = calendar_;
    if (calendar.shortcuts_ && time > calendar.now_ && time < std::min(calendar.kernel_due_, kLongestRun) &&
        (calendar.agenda_.empty() || time < calendar.agenda_.back().due)) {
      calendar.now_ = time;
    }
    return reached(time);
  }

  /// Declares an input whose timestamps lie at least `lead` ahead of the moment they are posted.
  void add_input(Time lead) { lookahead_ = std::min(lookahead_, lead); }

  /// The last instant that no input can still reach. Acting up to it now gives the same result as
  /// acting at each instant in turn.
  [[nodiscard]] Time horizon() const {
    return calendar_.shortcuts() && lookahead_ != kNever ? now() + lookahead_ - kInstant : now();
  }

  [[nodiscard]] bool takes_shortcuts() const { return calendar_.shortcuts(); }

  /// Like `reached`, for a step that no later input can change: with shortcuts it need not wait.
  bool may_commit(Time time) { return (calendar_.shortcuts() && time != kNever) || reached(time); }

 private:
  friend class Calendar;

  Calendar& calendar_;
  std::function<void()> body_;
  Time due_ = kNever;
  Time lookahead_ = kNever;
  std::uint32_t order_;
};

}  // namespace nicsim::sim
