#pragma once

#include <array>
#include <functional>

#include "models/link/line_end.h"

// PAUSE (IEEE 802.3 Annex 31B) and priority-based flow control (IEEE 802.1Q clause 36, first 802.1Qbb).
// A set of classes has a bit for each class.

namespace nicsim::link {

/// The timers of the pauses that the far end has asked for. `process` is woken when one runs out.
class PauseTimers {
 public:
  PauseTimers(sim::Process& process, sim::BitRate rate) : process_(process), byte_clock_(rate.byte_rate()) {}

  /// Starts the timer of each class in `obeyed` that the frame names. A new time replaces the old one (31B.3.4.4).
  void start(const proto::PauseFrame& pause, std::uint64_t obeyed);
  /// Ends the pauses whose time is over. The process must call this in each of its runs.
  void expire();
  [[nodiscard]] std::uint16_t paused() const { return static_cast<std::uint16_t>(paused_); }

 private:
  sim::Process& process_;
  sim::Clock byte_clock_;
  std::array<sim::Time, proto::kPauseClasses> until_{};
  unsigned paused_ = 0;
};

/// Makes the frames that pause the far end, renew that pause and end it.
class PauseSender {
 public:
  struct Timing {
    std::uint16_t quanta = 0;
    /// The pause is renewed after this many byte times, or never if this is zero.
    std::int64_t refresh_B = 0;
  };

  struct Setup {
    proto::MacAddress address{};
    std::function<Timing(unsigned pause_class)> timing_of;
    std::function<void(bool is_global)> count_frame;
  };

  PauseSender(sim::BufferPool& buffers, LineEnd& line, Setup setup)
      : buffers_(buffers), line_(line), setup_(std::move(setup)) {}

  [[nodiscard]] unsigned pausing() const { return pausing_; }
  void set_pausing(unsigned classes) { to_announce_ |= classes ^ std::exchange(pausing_, classes); }
  /// Announces the pauses again if their refresh time has come, and says whether a frame is due.
  bool renew();
  bool has_frame() { return to_announce_ != 0 || (pausing_ != 0 && renew()); }
  ports::Frame take_frame();

 private:
  sim::BufferPool& buffers_;
  LineEnd& line_;
  Setup setup_;
  /// The classes that this end pauses, and those whose state it has yet to send.
  unsigned pausing_ = 0, to_announce_ = 0;
  sim::Time refresh_at_ = sim::kNever;
};

}  // namespace nicsim::link
