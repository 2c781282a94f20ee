#pragma once

#include <vector>

#include "workloads/common_options.h"
#include "workloads/trace_file.h"

namespace nicsim::suet {

using workloads::Shape;
using workloads::Verb;

/// What tells one workload of XPUs from the others.
struct XpuTraffic {
  Verb verb = Verb::write;
  bool measures_latency = false;
  Shape shape = Shape::pair;
};

/// What an XPU's cores have in flight at the most, whatever the depth.
inline constexpr std::uint64_t kMostInFlight_B = 16 * sim::kMiB;

/// The traffic of one message size between XPUs.
struct XpuRound {
  std::uint32_t size_B = 0;
  /// The messages of each pair.
  std::uint64_t iterations = 0;
  /// The messages that an XPU keeps in flight.
  std::uint64_t depth = 0;
  /// A target's memory has so many slots for each of its sources.
  std::uint64_t slots = 0;

  [[nodiscard]] std::uint64_t stride_B() const { return sim::round_up(size_B, sim::kCacheLine_B); }
  [[nodiscard]] std::uint64_t region_B() const { return slots * stride_B(); }
  /// The cores cut a message that is too long for one transaction.
  [[nodiscard]] std::uint32_t transaction_B() const;
};

/// A workload on XPUs, with every choice made.
struct XpuPlan {
  XpuTraffic workload{};
  std::vector<sim::NodePair> pairs;
  std::vector<XpuRound> rounds;
  std::uint64_t offset_B = 0;
  /// If this is not 0, messages take their slots at random.
  std::uint64_t window_B = 0;
  bool is_compare_swap = false;
  /// The payload of each source; 0 for as fast as can be.
  sim::BitRate rate{};
  std::uint64_t seed = 0;
  /// Its name and its start in a scenario. A workload that runs by itself has no name.
  std::string name;
  sim::Time start{};
};

std::vector<workloads::Option> xpu_options(const XpuTraffic& workload);
/// Throws an InputError for options that do not go together.
XpuPlan plan_for_xpus(workloads::Order& order, XpuTraffic workload);

}  // namespace nicsim::suet
