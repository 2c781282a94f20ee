#include "workloads/latency_samples.h"

#include <algorithm>

#include "config/quantity.h"
#include "workloads/common_options.h"

namespace nicsim::workloads {

namespace {

/// What would shorten each stage.
constexpr std::array<std::string_view, sim::kStageNames.size()> kRelief = {
    "host.post_time",
    "pcie.link_latency host.mmio_time",
    "nic.push_size pcie.link_latency",
    "nic.tlb.entries iommu.entries host.page_size",
    "pcie.link_latency pcie.lanes host.memory.latency",
    "nic.tx_buffer nic.clock",
    "cmac.fec",
    "link.delay link.rate",
    "host.poll_time pcie.link_latency"};

void blame_waits(report::Row& row, const sim::Stalls& stalls, std::string_view receive_depth_option) {
  const bool is_timeouts = stalls.timeouts > 0 && stalls.in_timeouts >= stalls.in_rnr_waits;
  row.bottleneck.name = is_timeouts ? "timeouts" : "rnr_waits";
  row.bottleneck.resource.clear();
  if (const std::string_view relief = is_timeouts ? stalls.timeout_setting : receive_depth_option; !relief.empty()) {
    row.bottleneck.relief = {std::string(relief)};
  }
}

}  // namespace

void note_stalls(report::Row& row, sim::Stalls stalls) {
  row.stalls = stalls;
  if (stalls.timeouts + stalls.rnr_waits == 0 || !row.stages) {
    return;
  }
  report::Stages::Nanoseconds working_ns = row.stages->mean_ns;
  working_ns[static_cast<std::size_t>(sim::Stage::transport)] -= row.stages->waiting_ns;
  if (row.stages->waiting_ns > std::ranges::max(working_ns)) {
    blame_waits(row, stalls, "--rx-depth");
  }
}

void blame_long_waits(report::Row& row, sim::Time elapsed, bool ran_alone, std::string_view receive_depth_option) {
  // One queue's waits cost nothing while the workload's other queues keep a resource saturated.
  const bool is_saturated = ran_alone && std::ranges::any_of(row.bottleneck.busy, [](const auto& resource) {
                              return resource.second >= sim::kSaturated;
                            });
  // What lies between latency samples is no part of their row.
  const double elapsed_ns =
      row.times && !row.rates ? 1000 * row.times->mean_us * static_cast<double>(row.iterations) : sim::to_ns(elapsed);
  // A buffer that overflowed is the cause of the timeouts.
  if (!row.stages && row.stalls && 2 * sim::to_ns(row.stalls->waited()) > elapsed_ns && !is_saturated &&
      !row.bottleneck.is_overflow) {
    blame_waits(row, *row.stalls, receive_depth_option);
  }
}

void LatencySamples::attribute_previous() {
  if (previous_) {
    samples_.push_back({previous_->end - previous_->begin, spans_.attribute(previous_->begin, previous_->end)});
  }
}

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
  const auto longest = static_cast<std::size_t>(std::ranges::max_element(stages.mean_ns) - stages.mean_ns.begin());
  row.bottleneck = {std::string(sim::kStageNames.at(longest)), "", sim::split(kRelief.at(longest), ' ')};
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
