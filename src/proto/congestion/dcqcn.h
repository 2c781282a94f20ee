#pragma once

#include <algorithm>

#include "proto/congestion/rate_control.h"

namespace nicsim::proto {

/// The names are those of ConnectX cards. `roce::CongestionConfig` says what each means.
struct DcqcnParameters {
  std::uint32_t dce_tcp_g;
  sim::Time dce_tcp_rtt;
  std::uint32_t initial_alpha_value;
  sim::BitRate rate_to_set_on_first_cnp;
  std::uint32_t rpg_min_dec_fac;
  sim::BitRate rpg_min_rate;
  std::uint32_t rpg_gd;
  sim::Time rate_reduce_monitor_period;
  sim::Time rpg_time_reset;
  std::uint32_t rpg_byte_reset;
  std::uint32_t rpg_threshold;
  sim::BitRate rpg_ai_rate, rpg_hai_rate;
  bool clamp_tgt_rate, clamp_tgt_rate_after_time_inc;
};

/// The reaction point of DCQCN (Zhu et al., SIGCOMM 2015). Its periods count from the first CNP and it acts at their
/// ends, as in the model of ConnectX cards in rdma-hw.cc of the HPCC simulator, whose functions the comments name.
class Dcqcn final : public RateControl {
 public:
  Dcqcn(const DcqcnParameters& parameters, sim::BitRate line_rate)
      : parameters_(parameters), line_bps_(static_cast<double>(line_rate.bps)) {}

  void on_cnp(sim::Time now) override;
  void on_sent(sim::Time now, std::uint32_t wire_B) override;
  double rate_bps(sim::Time now) override {
    catch_up(now);
    return rate_bps_;
  }
  [[nodiscard]] sim::Time next_change() const override { return std::min(cut_at_, increase_at_); }

 private:
  static constexpr double kAlphaUnit = 1024;
  static constexpr std::uint64_t kByteResetUnit_B = 64;

  void catch_up(sim::Time now);
  void update_alpha(sim::Time now);
  void cut();
  void increase();

  DcqcnParameters parameters_;
  double line_bps_;
  double rate_bps_ = line_bps_;
  double target_bps_ = line_bps_;
  double alpha_ = 0;
  sim::Time first_cnp_at_ = sim::kNever;
  std::int64_t alpha_periods_ = 0;
  bool has_cnp_in_period_ = false;
  sim::Time cut_at_ = sim::kNever;
  sim::Time increase_at_ = sim::kNever;
  // These three tell what has happened since the last cut.
  std::uint64_t increases_ = 0;
  std::uint64_t sent_B_ = 0;
  bool will_clamp_ = false;
};

}  // namespace nicsim::proto
