#pragma once

#include <sys/time.h>

#include <ctime>

#include "software/guest/link.h"

namespace nicsim::guest {

/// The cycle counter runs at 1 GHz.
std::uint64_t read_cycle_counter(std::uint64_t place);

/// Gives kNever for a time that is longer than any run.
Time duration_of(const timespec& time);
inline Time duration_of_timeval(const timeval& time) { return duration_of({time.tv_sec, time.tv_usec * 1000}); }
inline Time deadline_after(Time duration) { return duration == sim::kNever ? duration : self.streak.now + duration; }
inline Time deadline_after_time(const timespec* timeout) {
  return timeout == nullptr ? sim::kNever : deadline_after(duration_of(*timeout));
}
Time deadline_at(clockid_t clock, const timespec& time);

/// Lets the time of one poll pass, so that other threads get a turn.
void yield();
/// Returns 0, or EINTR.
int sleep_until(Time deadline);

}  // namespace nicsim::guest
