#pragma once

#include <memory>

#include "models/link/credits.h"
#include "models/link/pauses.h"
#include "models/link/retry.h"

namespace nicsim::link {

/// What every Ethernet MAC has in common: the transmit loop, pause frames, and LLR and CBFC if they are on.
///
/// A frame's credits count once: it is charged when it first leaves and counted in when LLR takes it, and the
/// CC_Update that settles the difference goes through LLR too. Pause frames bypass both.
class Mac : public LineEnd {
 public:
  Mac(const sim::Scope& scope, const Config& config, const Setup& line, PauseSender::Setup pausing);

  PauseSender pauses;
  /// Each of these is null if it is off.
  const std::unique_ptr<Retry> retry;
  const std::unique_ptr<Credits> credits;

  /// Starts a frame whenever `client.next_choice()` has come, and returns whether it had. `client.take_frame()` gives
  /// a frame that has passed `charge`, or an empty one. `client.on_start(frame, first_bit)` sees all that leave.
  template <class Client>
  bool transmit(Client& client) {
    bool has_chosen = false;
    while (transmitter.reached(client.next_choice())) {
      has_chosen = true;
      ports::Frame frame = has_own_frame() ? take_own_frame() : client.take_frame();
      if (!frame.buffer) {
        break;
      }
      if (frame.buffer->size() < proto::kShortestFrame_B) {
        pad(*frame.buffer);
      }
      const sim::Time first_bit = occupy(frame.buffer->size() + proto::kFraming_B);
      frame.duration = frame_time(frame.buffer->size());
      client.on_start(frame, first_bit);
      const sim::Time last_bit = first_bit + frame.duration;
      emit(last_bit, {std::move(frame), control.state});
    }
    return has_chosen;
  }

  /// Whether a pause frame, a replay or a CC_Update waits. They go before the client's frames, in that order.
  bool has_own_frame() { return pauses.has_frame() || (has_link_layer() && !control.loopback && has_link_frame()); }

  [[nodiscard]] bool has_link_layer() const { return retry || credits; }
  [[nodiscard]] bool has_credits(unsigned priority, const ports::Frame& frame) const {
    return !credits || credits->cover(priority, frame.buffer->size());
  }
  bool has_room(const ports::Frame& frame) { return !retry || retry->has_room(frame.buffer->size()); }
  /// Takes the credits and the room in the replay buffer for a new frame, which has both and leaves now.
  void charge(unsigned priority, ports::Frame& frame);

  enum class Verdict : std::uint8_t {
    /// The frame is good, and its credits are in use until `free`.
    taken,
    /// The frame has a bad FCS, and was either the next in sequence or not numbered.
    damaged,
    out_of_sequence,
    /// The frame was a CC_Update.
    absorbed
  };
  /// Passes a frame that has come in through LLR and CBFC. Its FCS is known at `checked_at`.
  Verdict receive(unsigned priority, ports::Frame& frame, sim::Time checked_at);
  void receive(proto::OrderedSet set);
  /// Frees the credits of a frame that has left the receiver's buffer.
  void free(unsigned priority, std::uint32_t frame_B) {
    if (credits) {
      credits->free(priority, frame_B);
    }
  }

 private:
  static void pad(sim::Buffer& frame);
  bool has_link_frame();
  ports::Frame take_own_frame();
};

/// A MAC with no registers. It obeys the pauses of the lossless classes, and asks for the longest pause that there is.
class PlainMac : public Mac {
 public:
  PlainMac(const sim::Scope& scope, const Config& config, const Setup& line, const proto::MacAddress& address);

  PauseTimers timers;

  void obey(const proto::PauseFrame& pause) {
    ++received_;
    timers.start(pause, obeyed_);
    transmitter.wake();
  }
  void ask_pause(unsigned pause_class, bool is_pausing) {
    if (is_pausing != ((pauses.pausing() >> pause_class & 1U) != 0)) {
      pauses.set_pausing(pauses.pausing() ^ 1U << pause_class);
      transmitter.wake();
    }
  }

 private:
  std::uint16_t obeyed_;
  sim::Counter sent_, received_;
};

}  // namespace nicsim::link
