#pragma once

#include "software/guest/link.h"

namespace nicsim::guest {

/// Returns false if the cycle counter cannot be trapped.
bool set_traps();

/// A program that starts while the counter is trapped dies in the loader.
class CounterUntrapped {
 public:
  CounterUntrapped();
  CounterUntrapped(const CounterUntrapped&) = delete;
  CounterUntrapped& operator=(const CounterUntrapped&) = delete;
  ~CounterUntrapped();
};

std::uint64_t thread_pointer();

}  // namespace nicsim::guest
