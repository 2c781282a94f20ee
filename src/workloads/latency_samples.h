#pragma once

#include <optional>
#include <vector>

#include "report/results.h"
#include "sim/serialiser.h"
#include "sim/spans.h"

namespace nicsim::workloads {

/// Puts them in the row. Where waiting for a timer is most of a latency, that becomes its bottleneck.
void note_stalls(report::Row& row, sim::Stalls stalls);
/// The same for a row without stages that has its stalls, if they took most of `elapsed`. Without a
/// `receive_depth_option`, RNR waits leave the row its remedies.
void blame_long_waits(report::Row& row, sim::Time elapsed, bool ran_alone, std::string_view receive_depth_option);

/// Latency samples, each split into stages. It has the spans of its queues recorded for as long as it lives.
class LatencySamples {
 public:
  LatencySamples(sim::Spans& spans, std::vector<sim::Subject> queues) : spans_(spans, std::move(queues)) {}

  /// Samples come in order, and do not overlap. Throws a RunError for more than it can keep.
  void add(sim::Interval sample);

  /// Call this once the last sample's traffic has come to rest. Each sample covers `trips` one-way trips.
  report::Row summarise(std::uint32_t size_B, unsigned trips);

 private:
  struct Sample {
    sim::Time total{};
    sim::Spans::Attribution parts;
  };

  /// The part of the sorted samples that counts in the mean and the percentiles.
  [[nodiscard]] std::span<const Sample> counted() const;
  void attribute_previous();

  sim::Spans::Reader spans_;

  /// A sample is split into stages only after the next one, when every span that overlaps it has been recorded.
  std::optional<sim::Interval> previous_;
  std::vector<Sample> samples_;
};

}  // namespace nicsim::workloads
