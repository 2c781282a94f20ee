#include "report/results.h"

#include <algorithm>
#include <numeric>
#include <regex>

namespace nicsim::report {

double fairness_of(std::span<const double> rates) {
  const double sum = std::accumulate(rates.begin(), rates.end(), 0.0);
  return sum * sum / std::inner_product(rates.begin(), rates.end(), rates.begin(), 0.0) /
         static_cast<double>(rates.size());
}

Times Times::of(std::span<const sim::Time> sorted, unsigned trips) {
  const std::size_t count = sorted.size();
  const auto us = [&](std::size_t i) { return sim::to_ns(sorted[i]) / trips / 1000; };
  Times times{us(0), (us((count - 1) / 2) + us(count / 2)) / 2, 0, 0, us(count - 1), {us(0)}};
  for (std::size_t i = 0; i < count; ++i) {
    times.mean_us += us(i);
  }
  times.mean_us /= static_cast<double>(count);
  for (std::size_t percent = 1; percent <= 100; ++percent) {
    times.percentiles_us.push_back(us(sim::divide_up<std::size_t>(count * percent, 100) - 1));
  }
  times.p99_us = times.percentiles_us[99];
  return times;
}

std::vector<std::pair<std::string, double>> Row::measures() const {
  std::vector<std::pair<std::string, double>> all;
  if (rates) {
    all = {{"bw_avg_Gbps", rates->bandwidth_Gbps}, {"msg_rate_Mpps", rates->message_rate_Mpps}};
  }
  if (times) {
    all.insert(all.end(), {{"t_min_us", times->min_us},
                           {"t_typical_us", times->typical_us},
                           {"t_avg_us", times->mean_us},
                           {"t_p99_us", times->p99_us},
                           {"t_max_us", times->max_us}});
  }
  if (times && times->jitter_us) {
    all.emplace_back("t_jitter_us", *times->jitter_us);
  }
  all.insert(all.end(), ratios.begin(), ratios.end());
  return all;
}

std::uint64_t Results::on_chip_bits() const {
  // node0.nic1.tlb.entries and node0.cmac1.tx_fifo are on one chip.
  static const std::regex chip(R"(^(node\d+\.)[a-z]+(\d*).*)");
  std::map<std::string, std::uint64_t> bits;
  std::uint64_t most = 0;
  for (const sim::GaugeReading& gauge : storage) {
    if (gauge.is_on_chip) {
      most = std::max(most, bits[std::regex_replace(gauge.name, chip, "$1$2")] += gauge.capacity * gauge.bits);
    }
  }
  return most;
}

}  // namespace nicsim::report
