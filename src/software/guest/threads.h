#pragma once

#include <ucontext.h>

namespace nicsim::guest {

/// Catches ticks and reads of the cycle counter in all threads. Returns false if the counter cannot be trapped.
bool set_traps();

/// Counts the threads that have begun and not ended.
inline constinit unsigned live_threads = 1;
/// Gives the calling thread a stack for ticks, and has it tell the simulator when it ends.
void set_up_thread();

/// If the interrupted thread is in a futex wait, carries the wait out in simulated time and returns true.
bool take_over_futex_wait(mcontext_t& context);

}  // namespace nicsim::guest
