#pragma once

#include <ucontext.h>

namespace nicsim::guest {

/// Counts the threads that have begun and not ended.
unsigned live_threads();
/// Gives the calling thread a stack for ticks, and has it tell the simulator when it ends.
void set_up_thread();

/// If the interrupted thread is in a futex wait, carries the wait out in simulated time and returns true.
bool take_over_futex_wait(mcontext_t& context);

}  // namespace nicsim::guest
