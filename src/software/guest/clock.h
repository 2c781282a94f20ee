#pragma once

#include <ctime>

#include "software/guest/link.h"

namespace nicsim::guest {

/// The cycle counter runs at 1 GHz.
std::uint64_t read_cycle_counter(std::uint64_t place);

/// Gives kNever for a time that is longer than any run.
Time duration_of(const timespec& time);
Time deadline_after(Time duration);
Time deadline_at(clockid_t clock, const timespec& time);

/// Lets the time of one poll pass, so that other threads get a turn.
void yield();
/// Returns 0, or EINTR.
int sleep_until(Time deadline);

}  // namespace nicsim::guest
