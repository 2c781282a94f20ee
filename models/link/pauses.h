#pragma once

#include <array>

#include "models/ports/ethernet_ports.h"
#include "sim/clock.h"
#include "sim/simulation.h"

namespace nicsim::link {

/// PFC or 802.3x at one end of a link, for a MAC with no registers: the pauses that it obeys and those that it sends.
class Pauses {
 public:
  /// It obeys only `classes`. `transmitter` chooses the frames, and is woken whenever its choice may change.
  Pauses(const sim::Scope& scope, std::uint16_t classes, sim::BitRate rate, const proto::MacAddress& address,
         sim::Process& transmitter);

  void obey(const proto::PauseFrame& pause);
  /// A bit for each class that the far end has paused, as of the last `expire`.
  [[nodiscard]] unsigned paused() const { return paused_; }
  void expire();

  void ask(unsigned pause_class, bool is_pausing);
  bool has_frame() { return to_announce_ != 0 || transmitter_.reached(refresh_at_); }
  ports::Frame take_frame();

 private:
  sim::BufferPool& buffers_;
  std::uint16_t classes_;
  sim::Clock line_clock_;
  proto::MacAddress address_;
  sim::Process& transmitter_;

  std::array<sim::Time, proto::kPauseClasses> paused_until_{};
  unsigned paused_ = 0;
  /// Classes that it pauses, and those whose change it has yet to send.
  std::uint16_t pausing_ = 0, to_announce_ = 0;
  sim::Time refresh_at_ = sim::kNever;

  sim::Counter sent_, received_;
};

}  // namespace nicsim::link
