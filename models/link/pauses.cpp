#include "models/link/pauses.h"

namespace nicsim::link {

void PauseTimers::start(const proto::PauseFrame& pause, std::uint64_t obeyed) {
  for (unsigned i = 0; i < proto::kPauseClasses; ++i) {
    if (((pause.classes & obeyed) >> i & 1U) != 0) {
      until_.at(i) = process_.now() + byte_clock_.time_of({pause.quanta.at(i) * proto::kPauseQuantum_B});
      paused_ |= 1U << i;
    }
  }
}

void PauseTimers::expire() {
  for (unsigned i = 0; paused_ >> i != 0; ++i) {
    paused_ &= (paused_ >> i & 1U) != 0 && process_.reached(until_.at(i)) ? ~(1U << i) : ~0U;
  }
}

bool PauseSender::renew() {
  if (line_.transmitter.reached(refresh_at_)) {
    to_announce_ |= pausing_;
    refresh_at_ = sim::kNever;
  }
  return to_announce_ != 0;
}

// A PFC frame names every priority that is paused, and gives a time of zero to those that have been let go.
ports::Frame PauseSender::take_frame() {
  const bool is_global = (to_announce_ & proto::kGlobalPauseMask) != 0;
  proto::PauseFrame pause;
  pause.classes = is_global ? proto::kGlobalPauseMask : (to_announce_ | pausing_) & 0xFFU;
  to_announce_ &= ~unsigned{pause.classes};
  refresh_at_ = sim::kNever;
  for (unsigned i = 0; i < proto::kPauseClasses; ++i) {
    const auto [quanta, refresh_B] = (pausing_ >> i & 1U) != 0 ? setup_.timing_of(i) : Timing{};
    pause.quanta.at(i) = quanta;
    if (refresh_B != 0) {
      refresh_at_ = std::min(refresh_at_, line_.transmitter.now() + line_.byte_clock.time_of({refresh_B}));
    }
  }
  line_.transmitter.wake_at(refresh_at_);
  sim::BufferRef buffer = buffers_.take(proto::kShortestFrame_B);
  proto::build_pause_frame(pause, setup_.address, buffer->bytes());
  setup_.count_frame(is_global);
  return {std::move(buffer)};
}

}  // namespace nicsim::link
