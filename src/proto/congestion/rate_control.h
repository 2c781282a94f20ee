#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "sim/units.h"

namespace nicsim::proto {

/// Decides how fast one QP may send. It has no timers: each call brings the time, and it catches up.
class RateControl {
 public:
  virtual ~RateControl() = default;

  virtual void on_cnp(sim::Time /*now*/) {}
  /// A request has been answered, `round_trip` after it left the NIC. One is timed at a time.
  virtual void on_round_trip(sim::Time /*now*/, sim::Time /*round_trip*/) {}
  virtual void on_sent(sim::Time /*now*/, std::uint32_t /*wire_B*/) {}

  /// The rate counts bits on the wire. At or above the line's rate, nothing is held back.
  virtual double rate_bps(sim::Time now) = 0;
  /// When the rate will next change if nothing is sent or received until then.
  [[nodiscard]] virtual sim::Time next_change() const { return sim::kNever; }
};

using RateControlMaker = std::function<std::unique_ptr<RateControl>(sim::BitRate line_rate)>;

}  // namespace nicsim::proto
