#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <systemc>
#include <utility>

#include "sim/agenda.h"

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

  [[nodiscard]] Time now() const { return std::max(now_, Time(static_cast<std::int64_t>(kernel_now_.value()))); }
  [[nodiscard]] bool idle() const { return agenda_.first(now_) == nullptr && foreign_requests == 0; }
  /// How many requests still wait for an answer from a TLM target that is not one of nicsim's sockets.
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
  void rethrow_failure() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }
  [[nodiscard]] Time failed_at() const { return failed_at_; }

  /// If this is set, it is called every few milliseconds of real time. It must change nothing, but may throw.
  std::function<void()> on_pulse;

  [[nodiscard]] std::uint64_t kernel_events() const { return kernel_events_; }
  [[nodiscard]] std::uint64_t process_runs() const { return process_runs_; }

 private:
  friend class Process;
  SC_HAS_PROCESS(Calendar);

  static constexpr std::int64_t kStepsInPulse = 1 << 15;

  void schedule(Agenda::Entry& entry, Time due);
  void schedule_afar(Agenda::Entry& entry);
  [[nodiscard]] Time next_due() const {
    const Agenda::Entry* first = agenda_.first(now_);
    return first != nullptr ? first->due : kNever;
  }
  bool may_advance_to(Time time);

  void dispatch();
  void run_due_processes();

  const sc_core::sc_time& kernel_now_ = sc_core::sc_time_stamp();
  Time now_{};
  /// An entry that is due within this time goes straight onto the wheel. It is zero while the SystemC kernel runs,
  /// because the kernel must then be told of each entry.
  Time reach_{};
  /// Nothing on the agenda is due before this.
  Time quiet_until_{};
  Time kernel_due_{};
  std::int64_t until_pulse_ = kStepsInPulse;
  bool shortcuts_;
  std::uint32_t process_count_ = 0;
  sc_core::sc_event wake_;

  std::uint64_t kernel_events_ = 0;
  std::uint64_t process_runs_ = 0;
  std::exception_ptr failure_;
  Time failed_at_{};
  Agenda agenda_;
};

/// A function that the calendar runs when it has work. It keeps only its earliest wake-up, so each run must ask for the
/// next one, and must do nothing when nothing is due.
class Process : Agenda::Entry {
 public:
  Process(Calendar& calendar, std::function<void()> body)
      : Entry{.rank = calendar.process_count_++}, calendar_(calendar), body_(std::move(body)) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] Time now() const { return calendar_.now(); }

  void wake_at(Time time) {
    if (time < due) {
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
    if (time > calendar_.now_ && calendar_.may_advance_to(time)) {
      calendar_.now_ = time;
    }
    return reached(time);
  }

  /// Declares an input whose messages are posted at least `notice` before they arrive.
  void add_input(Time notice) {
    lookahead_ = has_input_ ? std::min(lookahead_, notice - kInstant) : notice - kInstant;
    has_input_ = true;
  }

  /// The horizon is the last instant for which all messages have been posted already. Acting up to it now gives the
  /// same result as acting at each instant in turn. Without shortcuts, or with no declared input, it is the present.
  [[nodiscard]] Time horizon() const { return now() + (calendar_.shortcuts() ? lookahead_ : Time{}); }

  [[nodiscard]] bool takes_shortcuts() const { return calendar_.shortcuts(); }

  /// Like `reached`, for a step that no later input can change: with shortcuts it need not wait.
  bool may_commit(Time time) { return (calendar_.shortcuts() && time != kNever) || reached(time); }

 private:
  friend class Calendar;

  Calendar& calendar_;
  std::function<void()> body_;
  Time lookahead_{};
  bool has_input_ = false;
};

inline bool Calendar::may_advance_to(Time time) {
  if (time >= quiet_until_) {
    quiet_until_ = next_due();
  }
  return shortcuts_ && time < std::min({quiet_until_, kernel_due_, kLongestRun}) && --until_pulse_ > 0;
}

}  // namespace nicsim::sim
