#include "proto/congestion/dcqcn.h"

#include <cmath>
#include <utility>

namespace nicsim::proto {

void Dcqcn::on_cnp(sim::Time now) {
  catch_up(now);
  if (first_cnp_at_ == sim::kNever) {
    first_cnp_at_ = now;
    alpha_ = parameters_.initial_alpha_value / kAlphaUnit;
    if (const auto first_bps = static_cast<double>(parameters_.rate_to_set_on_first_cnp.bps); first_bps > 0) {
      rate_bps_ = target_bps_ = std::min(first_bps, line_bps_);
    }
  } else {
    update_alpha(now);
    has_cnp_in_period_ = true;
  }
  const sim::Time period = parameters_.rate_reduce_monitor_period;
  cut_at_ = now + period - ((now - first_cnp_at_) % period);
}

void Dcqcn::on_sent(sim::Time now, std::uint32_t wire_B) {
  catch_up(now);
  sent_B_ += wire_B;
  if (increase_at_ != sim::kNever && sent_B_ >= parameters_.rpg_byte_reset * kByteResetUnit_B) {
    sent_B_ = 0;
    will_clamp_ = true;
    increase();
  }
}

void Dcqcn::catch_up(sim::Time now) {
  while (next_change() <= now) {
    if (cut_at_ <= increase_at_) {
      cut();
    } else {
      increase_at_ += parameters_.rpg_time_reset;
      will_clamp_ = will_clamp_ || parameters_.clamp_tgt_rate_after_time_inc;
      increase();
    }
  }
}

// In each period, alpha = (1 - g) alpha, plus g if a CNP came (UpdateAlphaMlx). `dce_tcp_g` is taken to be 1 - g.
void Dcqcn::update_alpha(sim::Time now) {
  const std::int64_t periods = (now - first_cnp_at_) / parameters_.dce_tcp_rtt;
  if (const std::int64_t ended = periods - std::exchange(alpha_periods_, periods); ended > 0) {
    const double kept = parameters_.dce_tcp_g / kAlphaUnit;
    alpha_ = (kept * alpha_) + (std::exchange(has_cnp_in_period_, false) ? 1 - kept : 0);
    alpha_ *= std::pow(kept, static_cast<double>(ended - 1));
  }
}

// With the default `rpg_gd`: target = rate, and then rate = rate (1 - alpha / 2) (CheckRateDecreaseMlx).
void Dcqcn::cut() {
  update_alpha(cut_at_);
  if (std::exchange(will_clamp_, false) || parameters_.clamp_tgt_rate) {
    target_bps_ = rate_bps_;
  }
  const double factor = std::max(parameters_.rpg_min_dec_fac / 100.0,
                                 1 - std::ldexp(alpha_ * kAlphaUnit, -static_cast<int>(parameters_.rpg_gd)));
  rate_bps_ = std::max(rate_bps_ * factor, std::min(static_cast<double>(parameters_.rpg_min_rate.bps), line_bps_));
  increases_ = sent_B_ = 0;
  increase_at_ = std::exchange(cut_at_, sim::kNever) + parameters_.rpg_time_reset;
}

// rate = (rate + target) / 2. After fast recovery the target grows by an additive, then a hyper step (RateIncEventMlx).
void Dcqcn::increase() {
  const std::uint64_t step_bps = increases_ < parameters_.rpg_threshold    ? 0
                                 : increases_ == parameters_.rpg_threshold ? parameters_.rpg_ai_rate.bps
                                                                           : parameters_.rpg_hai_rate.bps;
  ++increases_;
  target_bps_ = std::min(target_bps_ + static_cast<double>(step_bps), line_bps_);
  rate_bps_ = (rate_bps_ + target_bps_) / 2;
  // Halving the gap would never close it.
  if (line_bps_ - rate_bps_ < 1) {
    rate_bps_ = line_bps_;
    increase_at_ = sim::kNever;
  }
}

}  // namespace nicsim::proto
