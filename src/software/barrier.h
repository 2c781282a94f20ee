#pragma once

#include <systemc>

#include "sim/calendar.h"
#include "software/cpu.h"

namespace nicsim::software {

/// Lets the programs of all nodes meet, as perftest's do over a socket. It puts nothing on the wire.
class Barrier {
 public:
  explicit Barrier(unsigned programs) : programs_(programs) {}

  void arrive_and_wait(Cpu& cpu) {
    // The delay also lets what the programs have just set in motion come to rest.
    constexpr sim::Time kExchange = std::chrono::microseconds(10);
    if (++arrived_ == programs_) {
      arrived_ = 0;
      release_.notify(sim::delay_until(cpu.now() + kExchange));
    }
    cpu.wait_for(release_, "the other programs to reach a barrier");
  }

 private:
  unsigned programs_;
  unsigned arrived_ = 0;
  sc_core::sc_event release_;
};

}  // namespace nicsim::software
