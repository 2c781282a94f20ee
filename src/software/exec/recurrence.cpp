#include "software/exec/recurrence.h"

#include <utility>

namespace nicsim::exec {

bool Recurrence::has_come_back(const guest::Registers& registers, const GuestMemory& memory) {
  constexpr unsigned kMostSamples = 4096, kVisitsOfSuspect = 3;
  const State state{registers.rip, registers.general};
  // Two equal samples in a row show nothing: the thread may not have run between them.
  if (std::exchange(last_, state) == state || samples_ == kMostSamples) {
    return false;
  }
  ++samples_;
  const unsigned visits = ++visits_[state];
  if (visits < kVisitsOfSuspect || samples_ < next_try_ || (candidate_ && candidate_->first != state)) {
    return false;
  }
  const std::optional digest = memory.digest();
  if (digest && !candidate_) {
    candidate_ = {state, *digest};
    return false;
  }
  next_try_ = 2 * samples_;
  return digest && std::exchange(candidate_, std::nullopt)->second == digest;
}

}  // namespace nicsim::exec
