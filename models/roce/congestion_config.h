#pragma once

#include "config/params.h"
#include "proto/congestion/dcqcn.h"
#include "proto/congestion/delay_control.h"

namespace nicsim::roce {

enum class Algorithm : std::uint8_t { dcqcn, delay, off };

/// The values labelled `spec` are the defaults of ConnectX cards, from NVIDIA's DOCA 3.4 guide and mlxconfig.
struct CongestionConfig {
  using enum sim::Origin;
  sim::Params params;

  Algorithm algorithm = params.choice<Algorithm>(
      {"algorithm", "dcqcn", "dcqcn|delay|off", assumed, "What sets the rate of each QP. Only dcqcn sends CNPs"});
  sim::Time cnp_interval = params.time({"min_time_between_cnps", "4us", "0..4ms", spec, "For one QP"});
  std::uint32_t cnp_dscp = params.count({"cnp_dscp", "48", "0..63", spec, "The DSCP of CNPs"});
  std::uint32_t cnp_vlan_priority = params.count({"cnp_802p_prio", "6", "0..7", spec, "Their priority in a VLAN tag"});

  proto::DcqcnParameters dcqcn{
      params.count({"dce_tcp_g", "1019", "0..1023", spec, "What alpha keeps of itself in a period, in 1/1024"}),
      params.time({"dce_tcp_rtt", "1us", "1us..131ms", spec, "That period"}),
      params.count({"initial_alpha_value", "1023", "1..1023", spec, "Alpha at the first CNP, in 1/1024"}),
      params.rate(
          {"rate_to_set_on_first_cnp", "0bps", "0bps..800Gbps", spec, "The rate from the first CNP on; 0 leaves it"}),
      params.count({"rpg_min_dec_fac", "50", "1..100", spec, "The least percentage of the rate that a cut leaves"}),
      params.rate({"rpg_min_rate", "1Mbps", "1Mbps..800Gbps", spec, "The lowest rate"}),
      params.count({"rpg_gd", "11", "1..15", spec, "A cut takes alpha, in 1/1024, over 2 to this power"}),
      params.time({"rate_reduce_monitor_period", "4us", "1us..1s", spec, "A period with a CNP ends in a cut"}),
      params.time({"rpg_time_reset", "300us", "1us..131ms", spec, "From a cut to an increase, and on to the next"}),
      params.count({"rpg_byte_reset", "32767", "1..16777215", spec,
                    "The data sent that also gives one; the unit, 64 B, is assumed"}),
      params.count({"rpg_threshold", "1", "0..31", spec, "Increases that leave the target rate as it is"}),
      params.rate({"rpg_ai_rate", "5Mbps", "1Mbps..800Gbps", spec, "What the next one adds to it"}),
      params.rate({"rpg_hai_rate", "50Mbps", "1Mbps..800Gbps", spec, "What each further one adds"}),
      params.flag({"clamp_tgt_rate", "false", "false|true", spec, "Every cut sets the target to the rate before it"}),
      params.flag({"clamp_tgt_rate_after_time_inc", "true", "false|true", spec,
                   "So does a cut after an increase by time, as one after an increase by data always does"})};

  proto::DelayControl::Parameters delay{params.time({"delay_target", "50us", "1us..1s", assumed,
                                                     "With delay, the round trip above which the rate falls"}),
                                        params.rate({"delay_step", "500Mbps", "1Mbps..800Gbps", assumed,
                                                     "What it gains in that time otherwise, and its floor"})};
};

}  // namespace nicsim::roce
