#pragma once

#include <array>
#include <boost/json/value.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace nicsim::report {

/// The columns that get a confidence interval, and that a target can name.
inline constexpr std::array<std::string_view, 16> kMeasures = {
    "bw_avg_Gbps",      "msg_rate_Mpps",   "t_min_us",  "t_typical_us",     "t_avg_us",     "t_p99_us",
    "t_max_us",         "t_jitter_us",     "fairness",  "slowdown_typical", "slowdown_avg", "slowdown_p99",
    "frame_efficiency", "wire_efficiency", "resend_kB", "replay_kB"};

/// The keys that any of these objects has, in order of first appearance.
std::vector<std::string> keys_of(const boost::json::array& rows);

/// Combines the same row of several seeds into one: numbers become means with the half-widths of their 95 % confidence
/// intervals, and texts the most frequent one.
boost::json::object combine_seeds(const boost::json::array& seeds);

}  // namespace nicsim::report
