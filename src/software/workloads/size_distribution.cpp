#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/error.h"
#include "sim/random.h"
#include "software/workloads/flow_list.h"

namespace nicsim::workloads {
namespace {

/// Sizes with their cumulative shares, between which it is linear.
class SizeDistribution {
 public:
  explicit SizeDistribution(const sim::WordTable& table) {
    const sim::WordTable::Line* last = &table.lines.front();
    for (const sim::WordTable::Line& line : table.lines) {
      if (line.words.size() != 2) {
        table.refuse(line, "write a size in bytes and its cumulative share, with a point in decimals");
      }
      const Point point{table.real(line, 0, "the size", kLargestFlow_B), table.real(line, 1, "the share", 100)};
      if (!points_.empty() && (point.size_B < points_.back().size_B || point.share < points_.back().share)) {
        table.refuse(line, "a size or a share falls; sort the rows, and make the shares cumulative");
      }
      points_.push_back(point);
      last = &line;
    }
    const double whole = points_.back().share;
    if (whole != 1 && whole != 100) {
      table.refuse(*last, "the shares must end at 1 or at 100; add the last row");
    }
    for (Point& point : points_) {
      point.share /= whole;
    }
    // A first share above 0 belongs to the first size.
    points_.insert(points_.begin(), {points_.front().size_B, 0});
  }

  [[nodiscard]] double mean_B() const {
    double mean_B = 0;
    for (std::size_t i = 1; i < points_.size(); ++i) {
      mean_B += (points_[i].share - points_[i - 1].share) * (points_[i].size_B + points_[i - 1].size_B) / 2;
    }
    return std::max(mean_B, 1.0);
  }

  /// `share` is below 1.
  [[nodiscard]] std::uint64_t size_at(double share) const {
    const auto above = std::ranges::upper_bound(points_, share, {}, &Point::share);
    const Point& below = above[-1];
    const double size_B = std::lerp(below.size_B, above->size_B, (share - below.share) / (above->share - below.share));
    return std::max<std::uint64_t>(1, static_cast<std::uint64_t>(std::llround(size_B)));
  }

 private:
  struct Point {
    double size_B;
    double share;
  };

  std::vector<Point> points_;
};

}  // namespace

// A Poisson process, between nodes that are drawn evenly.
FlowList draw_flows(const sim::WordTable& table, const FlowReading& reading, const NetworkFacts& network) {
  constexpr std::uint64_t kFlowStream = 0xF10'0000;
  const SizeDistribution sizes(table);
  const std::uint64_t count = reading.count.value_or(1000);
  if (!reading.load || count > kMostFlows) {
    throw sim::InputError(
        reading.load
            ? fmt::format("a run takes at most {} flows; lower -n", kMostFlows)
            : fmt::format(
                  "{}: this is a distribution of sizes; say how full the nodes' links are to be, as in --load 0.3",
                  table.label));
  }
  const std::chrono::duration<double> mean_gap(8 * sizes.mean_B() / (*reading.load * network.capacity_bps));
  sim::Random random(reading.seed, kFlowStream);
  FlowList list;
  list.dialect = Dialect::cdf;
  for (std::chrono::duration<double> start{}; list.flows.size() < count;
       start -= mean_gap * std::log1p(-random.fraction())) {
    if (start > kLatestStart) {
      throw sim::InputError("the flows would start later than 30 minutes; raise --load, or lower -n");
    }
    const auto from = static_cast<unsigned>(random.below(network.nodes));
    const auto to = static_cast<unsigned>((from + 1 + random.below(network.nodes - 1)) % network.nodes);
    list.flows.push_back(
        {from, to, sizes.size_at(random.fraction()), std::chrono::round<std::chrono::nanoseconds>(start)});
  }
  return list;
}

}  // namespace nicsim::workloads
