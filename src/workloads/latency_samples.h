#pragma once

#include <optional>
#include <vector>

#include "report/results.h"
#include "sim/serialiser.h"
#include "sim/spans.h"

namespace nicsim::workloads {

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
  void attribute_previous() {
    if (previous_) {
      samples_.push_back({previous_->end - previous_->begin, spans_.attribute(previous_->begin, previous_->end)});
    }
  }

  sim::Spans::Reader spans_;

  /// A sample is split into stages only after the next one, when every span that overlaps it has been recorded.
  std::optional<sim::Interval> previous_;
  std::vector<Sample> samples_;
};

}  // namespace nicsim::workloads
