#pragma once

#include <map>

#include "software/exec/guest_memory.h"
#include "software/guest/calls.h"

namespace nicsim::exec {

/// Finds a spin whose instructions cannot be followed: the thread has moved, and come back to the same registers with
/// all of its memory the same. The signal's frame puts the vector and x87 registers into that memory.
class Recurrence {
 public:
  /// Takes the samples of one stretch without a call.
  bool has_come_back(const guest::Registers& registers, const GuestMemory& memory);

 private:
  using State = std::pair<std::uint64_t, std::array<std::uint64_t, 16>>;

  std::map<State, unsigned> visits_;
  State last_{};
  unsigned samples_ = 0;
  /// Reading all memory is dear, so after each failure twice as many samples go by.
  unsigned next_try_ = 0;
  std::optional<std::pair<State, std::size_t>> candidate_;
};

}  // namespace nicsim::exec
