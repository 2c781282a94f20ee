#include "models/link/pauses.h"

#include <utility>

namespace nicsim::link {
namespace {

/// The longest pause, which is renewed halfway through.
constexpr std::uint16_t kQuanta = 0xFFFF;

}  // namespace

Pauses::Pauses(const sim::Scope& scope, std::uint16_t classes, sim::BitRate rate, const proto::MacAddress& address,
               sim::Process& transmitter)
    : buffers_(scope.buffers()),
      classes_(classes),
      line_clock_(rate.byte_rate()),
      address_(address),
      transmitter_(transmitter),
      sent_(scope.counter("tx_pauses", "frames", "Pause frames sent, with those that end a pause")),
      received_(scope.counter("rx_pauses", "frames", "Pause frames received")) {}

void Pauses::obey(const proto::PauseFrame& pause) {
  ++received_;
  for (unsigned i = 0; i < proto::kPauseClasses; ++i) {
    if (((pause.classes & classes_) >> i & 1U) != 0) {
      paused_until_.at(i) = transmitter_.now() + line_clock_.time_of({pause.quanta.at(i) * proto::kPauseQuantum_B});
      paused_ |= 1U << i;
    }
  }
  transmitter_.wake();
}

void Pauses::expire() {
  for (unsigned i = 0; paused_ >> i != 0; ++i) {
    paused_ &= (paused_ >> i & 1U) != 0 && transmitter_.reached(paused_until_.at(i)) ? ~(1U << i) : ~0U;
  }
}

void Pauses::ask(unsigned pause_class, bool is_pausing) {
  const auto bit = static_cast<std::uint16_t>(1U << pause_class);
  if (is_pausing != ((pausing_ & bit) != 0)) {
    pausing_ ^= bit;
    to_announce_ |= bit;
    transmitter_.wake();
  }
}

ports::Frame Pauses::take_frame() {
  proto::PauseFrame pause{static_cast<std::uint16_t>(std::exchange(to_announce_, 0) | pausing_)};
  for (unsigned i = 0; i < proto::kPauseClasses; ++i) {
    pause.quanta.at(i) = (pausing_ >> i & 1U) != 0 ? kQuanta : 0;
  }
  refresh_at_ =
      pausing_ != 0 ? transmitter_.now() + line_clock_.time_of({kQuanta * proto::kPauseQuantum_B / 2}) : sim::kNever;
  sim::BufferRef buffer = buffers_.take(proto::kShortestFrame_B);
  proto::build_pause_frame(pause, address_, buffer->bytes());
  ++sent_;
  return {std::move(buffer)};
}

}  // namespace nicsim::link
