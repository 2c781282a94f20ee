#pragma once

#include <stdexcept>

namespace nicsim::sim {

/// The user's input was refused: exit status 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The simulated system failed: exit status 1.
struct RunError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The user has stopped the run.
struct Interruption : RunError {
  Interruption() : RunError("it was interrupted") {}
};

[[noreturn, gnu::cold, gnu::noinline]] void throw_broken_invariant(const char* what);

/// Guards an invariant of the model. It stays on in release builds: stopping beats a wrong number.
inline void ensure(bool holds, const char* what) {
  if (!holds) [[unlikely]] {
    throw_broken_invariant(what);
  }
}

}  // namespace nicsim::sim
