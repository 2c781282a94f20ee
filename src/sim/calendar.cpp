#include "sim/calendar.h"

#include <utility>

#include "sim/error.h"

namespace nicsim::sim {

Time next_kernel_activity() {
  const std::uint64_t delay_fs = sc_core::sc_time_to_pending_activity().value();
  return kernel_time() + Time(std::min<std::uint64_t>(delay_fs, kLongestRun.count()));
}

Calendar::Calendar(const sc_core::sc_module_name& name, bool shortcuts) : sc_module(name), shortcuts_(shortcuts) {
  SC_METHOD(dispatch);
  sensitive << wake_;
}

void Calendar::fail(std::exception_ptr failure) {
  if (!failure_) {
    failure_ = std::move(failure);
    failed_at_ = now();
    sc_core::sc_pause();
  }
}

[[gnu::noinline]] void Calendar::schedule(Agenda::Entry& entry, Time due) {
  if (entry.due != kNever) {
    agenda_.remove(entry);
  }
  entry.due = due;
  quiet_until_ = std::min(quiet_until_, due);
  // As an unsigned number, a time in the past is out of reach too.
  if (static_cast<std::uint64_t>((due - now_).count()) < static_cast<std::uint64_t>(reach_.count())) [[likely]] {
    agenda_.add_soon(entry);
  } else {
    schedule_afar(entry);
  }
}

[[gnu::noinline]] void Calendar::schedule_afar(Agenda::Entry& entry) {
  ensure(entry.due >= now_, "a process was woken in the past");
  if (entry.due - now_ < Agenda::kReach) {
    agenda_.add_soon(entry);
  } else {
    agenda_.add_later(entry);
  }
  if (reach_ == Time{} && sc_core::sc_is_running()) {
    wake_.notify(delay_until(entry.due));
  }
}

[[gnu::flatten]] void Calendar::run_due_processes() {
  while (Agenda::Entry* entry = agenda_.first(now_)) {
    const Time due = entry->due;
    if (due >= kernel_due_ && due > now_) {
      if (due > kLongestRun) {
        throw RunError("the run would pass the limit of one simulated hour");
      }
      return;
    }
    now_ = due;
    ++process_runs_;
    agenda_.remove(*entry);
    entry->due = kNever;
    static_cast<Process*>(entry)->body_();
    if (--until_pulse_ <= 0) [[unlikely]] {
      until_pulse_ = kStepsInPulse;
      if (on_pulse) {
        on_pulse();
      }
    }
  }
}

void Calendar::dispatch() {
  ++kernel_events_;
  now_ = kernel_time();
  kernel_due_ = shortcuts_ ? std::min(next_kernel_activity(), kLongestRun + kInstant) : now_;
  reach_ = Agenda::kReach;
  try {
    run_due_processes();
  } catch (...) {
    fail(std::current_exception());
  }
  reach_ = {};
  // With nothing left to do, the kernel still has to catch up.
  const Time due = next_due();
  const Time next = due == kNever ? now_ : due;
  if (!failure_ && next > kernel_time()) {
    wake_.notify(delay_until(next));
  }
}

}  // namespace nicsim::sim
