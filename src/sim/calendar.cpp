#include "sim/calendar.h"

#include "sim/error.h"

namespace nicsim::sim {
namespace {

bool kernel_is_quiet_until(Time time) {
  return sc_core::sc_time_to_pending_activity().value() > static_cast<std::uint64_t>((time - kernel_time()).count());
}

}  // namespace

Calendar::Calendar(const sc_core::sc_module_name& name, bool shortcuts) : sc_module(name), shortcuts_(shortcuts) {
  SC_METHOD(dispatch);
  sensitive << wake_;
}

void Calendar::fail(std::exception_ptr failure) {
  if (!failure_) {
    failure_ = std::move(failure);
    sc_core::sc_pause();
  }
}

void Calendar::rethrow_failure() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void Calendar::place(const Entry& entry, std::size_t slot) {
  heap_[slot] = entry;
  entry.process->slot_ = static_cast<std::uint32_t>(slot);
}

void Calendar::schedule(Process& process, Time due) {
  ensure(due >= now(), "a process was woken in the past");
  const Entry entry{due, process.order_, &process};
  std::size_t slot = process.slot_;
  if (process.due_ == kNever) {
    slot = heap_.size();
    heap_.push_back(entry);
  }
  process.due_ = due;
  for (; slot > 0 && entry.before(heap_[(slot - 1) / 2]); slot = (slot - 1) / 2) {
    place(heap_[(slot - 1) / 2], slot);
  }
  place(entry, slot);
  if (!running_ && sc_core::sc_is_running()) {
    wake_.notify(delay_until(due));
  }
}

Process& Calendar::pop() {
  Process& first = *heap_.front().process;
  first.due_ = kNever;
  const Entry last = heap_.back();
  heap_.pop_back();
  if (!heap_.empty()) {
    std::size_t slot = 0;
    for (std::size_t child = 1; child < heap_.size(); child = (2 * slot) + 1) {
      child += static_cast<std::size_t>(child + 1 < heap_.size() && heap_[child + 1].before(heap_[child]));
      if (!heap_[child].before(last)) {
        break;
      }
      place(heap_[child], slot);
      slot = child;
    }
    place(last, slot);
  }
  return first;
}

void Calendar::run_due_processes() {
  while (!heap_.empty()) {
    const Time due = heap_.front().due;
    if (due > now_) {
      if (due > kLongestRun) {
        throw RunError("the run would pass the limit of one simulated hour");
      }
      if (!shortcuts_ || !kernel_is_quiet_until(due)) {
        return;
      }
      now_ = due;
    }
    ++process_runs_;
    pop().body_();
  }
}

void Calendar::dispatch() {
  ++kernel_events_;
  now_ = kernel_time();
  running_ = true;
  try {
    run_due_processes();
  } catch (...) {
    fail(std::current_exception());
  }
  running_ = false;
  // With nothing left to do, the kernel still has to catch up.
  const Time next = heap_.empty() ? now_ : heap_.front().due;
  if (!failure_ && next > kernel_time()) {
    wake_.notify(delay_until(next));
  }
}

}  // namespace nicsim::sim
