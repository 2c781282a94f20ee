#include "workloads/latency_samples.h"

#include <algorithm>

#include "analysis/stalls.h"
#include "workloads/common_options.h"

namespace nicsim::workloads {

void LatencySamples::add(sim::Interval sample) {
  attribute_previous();
  if (samples_.size() == kMostLatencySamples) {
    throw sim::RunError(
        fmt::format("a latency workload keeps every sample, and at most {}; shorten the run", kMostLatencySamples));
  }
  previous_ = sample;
}

report::Row LatencySamples::summarise(std::uint32_t size_B, unsigned trips) {
  attribute_previous();
  report::Row row{.size_B = size_B, .iterations = samples_.size()};
  std::ranges::sort(samples_, {}, [](const Sample& sample) { return std::tie(sample.total, sample.parts.stages); });
  std::vector<sim::Time> totals;
  std::ranges::transform(counted(), std::back_inserter(totals), &Sample::total);
  row.times = report::Times::of(totals, trips);
  row.times->max_us = row.times->percentiles_us.back() = sim::to_ns(samples_.back().total) / trips / 1000;

  const auto mean_of = [&](std::span<const Sample> samples) {
    sim::Spans::Attribution sum;
    for (const Sample& sample : samples) {
      sum.unexplained += sample.parts.unexplained;
      std::ranges::transform(sum.stages, sample.parts.stages, sum.stages.begin(), std::plus());
    }
    // Time in which no block works on the message is spent in the transport's waits, as for a retry.
    sum.stages[static_cast<std::size_t>(sim::Stage::transport)] += sum.unexplained;
    const auto mean_ns = [&](sim::Time time) { return sim::to_ns(time) / trips / static_cast<double>(samples.size()); };
    report::Stages stages{.waiting_ns = mean_ns(sum.unexplained)};
    std::ranges::transform(sum.stages, stages.mean_ns.begin(), mean_ns);
    return stages;
  };
  report::Stages& stages = row.stages.emplace(mean_of(counted()));
  stages.slowest_ns = mean_of(std::span(samples_).last(sim::divide_up<std::size_t>(samples_.size(), 100))).mean_ns;
  row.bottleneck = analysis::longest_stage(stages);
  return row;
}

// perftest takes at least five samples and leaves out the two slowest, which are those of a cold start. A sample that
// mostly waited for a retry is no such outlier, and leaving it out would hide the stall.
std::span<const LatencySamples::Sample> LatencySamples::counted() const {
  const std::span all(samples_);
  const auto has_stalled = [](const Sample& sample) { return 2 * sample.parts.unexplained > sample.total; };
  return all.size() < 5 || std::ranges::any_of(all.last(2), has_stalled) ? all : all.first(all.size() - 2);
}

}  // namespace nicsim::workloads
