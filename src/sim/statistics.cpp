#include "sim/statistics.h"

#include <tuple>

namespace nicsim::sim {
namespace {

// Shares of the elapsed time at which a resource counts as the limit.
constexpr double kSaturated = 0.9;
constexpr double kMostlyStalled = 0.25;

}  // namespace

std::map<std::string, std::uint64_t> Statistics::values() const {
  std::map<std::string, std::uint64_t> values;
  for (const CounterInfo& counter : counters_) {
    values[counter.name] = counter.value;
  }
  for (const Load& load : loads_) {
    values[load.name + (load.kind == Load::Kind::rate ? ".busy_ns" : ".stall_ns")] =
        static_cast<std::uint64_t>(std::chrono::round<std::chrono::nanoseconds>(load.time).count());
  }
  return values;
}

Statistics::Snapshot Statistics::snapshot() const {
  Snapshot times;
  for (const Load& load : loads_) {
    times.push_back(load.time);
  }
  return times;
}

std::string Statistics::bottleneck(const Snapshot& start, Time elapsed) const {
  std::string name = "round_trip";
  std::tuple<bool, WindowDepth, double> worst{};
  for (std::size_t i = 0; i < start.size(); ++i) {
    const Load& load = loads_[i];
    const double share = to_ns(load.time - start[i]) / to_ns(elapsed);
    const bool is_rate = load.kind == Load::Kind::rate;
    const std::tuple rank{is_rate, load.depth, share};
    if (share >= (is_rate ? kSaturated : kMostlyStalled) && rank > worst) {
      worst = rank;
      name = load.bottleneck;
    }
  }
  return name;
}

}  // namespace nicsim::sim
