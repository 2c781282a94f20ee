#pragma once

#include <systemc>
#include <utility>

#include "software/cpu.h"

namespace nicsim::software {

/// A lock between the simulated threads of one node.
class Mutex {
 public:
  explicit Mutex(Cpu& cpu) : cpu_(cpu) {}

  void lock() {
    while (std::exchange(is_held_, true)) {
      cpu_.wait_for(freed_, "a lock in the driver");
    }
  }

  void unlock() {
    is_held_ = false;
    freed_.notify();
  }

 private:
  Cpu& cpu_;
  bool is_held_ = false;
  sc_core::sc_event freed_;
};

}  // namespace nicsim::software
