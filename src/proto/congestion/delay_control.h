#pragma once

#include <algorithm>
#include <utility>

#include "proto/congestion/rate_control.h"

namespace nicsim::proto {

/// An algorithm that needs no help from switches, after Swift (Kumar et al., SIGCOMM 2020) but with a rate for its
/// window. Below a target round trip the rate grows evenly with time. Above it, it falls with the excess, unless
/// the queue is already shrinking.
class DelayControl final : public RateControl {
 public:
  struct Parameters {
    sim::Time target;
    /// The rate gains this much in each `target` of time. It is also the lowest rate.
    sim::BitRate step;
  };

  DelayControl(const Parameters& parameters, sim::BitRate line_rate)
      : parameters_(parameters), line_bps_(static_cast<double>(line_rate.bps)) {}

  void on_round_trip(sim::Time now, sim::Time round_trip) override {
    constexpr double kGain = 0.8;
    constexpr double kDeepestCut = 0.5;
    const double target_ns = sim::to_ns(parameters_.target);
    const auto step_bps = static_cast<double>(parameters_.step.bps);
    const double elapsed_ns = sim::to_ns(now - std::exchange(updated_at_, now));
    if (round_trip <= parameters_.target) {
      rate_bps_ = std::min(rate_bps_ + (step_bps * elapsed_ns / target_ns), line_bps_);
    } else if (round_trip > last_round_trip_) {
      const double excess = 1 - (target_ns / sim::to_ns(round_trip));
      rate_bps_ = std::max(rate_bps_ * std::max(1 - (kGain * excess), kDeepestCut), step_bps);
    }
    last_round_trip_ = round_trip;
  }

  double rate_bps(sim::Time /*now*/) override { return rate_bps_; }

 private:
  Parameters parameters_;
  double line_bps_;
  double rate_bps_ = line_bps_;
  sim::Time updated_at_{};
  sim::Time last_round_trip_{};
};

}  // namespace nicsim::proto
