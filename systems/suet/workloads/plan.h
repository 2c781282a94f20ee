#pragma once

#include <map>
#include <string>

#include "workloads/options.h"

namespace nicsim::workloads {

inline constexpr std::array kXpuVerbs = {Verb::write, Verb::read, Verb::atomic};
inline constexpr std::string_view kXpuVerbNames = "store|load|atomic";

/// What an XPU's cores have in flight at the most, whatever the depth.
inline constexpr std::uint64_t kMostInFlight_B = 16 * sim::kMiB;

/// The traffic of one message size between XPUs.
struct XpuRound {
  std::uint32_t size_B = 0;
  /// For each pair.
  std::uint64_t iterations = 0;
  /// The messages that an XPU keeps in flight.
  std::uint64_t depth = 0;
  /// A target's memory has so many slots for each of its sources.
  std::uint64_t slots = 0;

  [[nodiscard]] std::uint64_t stride_B() const { return sim::round_up(size_B, sim::kCacheLine_B); }
  [[nodiscard]] std::uint64_t region_B() const { return slots * stride_B(); }
  /// The cores cut a message that is too long for one.
  [[nodiscard]] std::uint32_t transaction_B() const;
};

/// A workload on XPUs, with every choice made.
struct XpuPlan {
  WorkloadInfo workload{};
  std::vector<sim::NodePair> pairs;
  std::vector<XpuRound> rounds;
  std::uint64_t offset_B = 0;
  /// If this is not 0, messages take their slots at random.
  std::uint64_t window_B = 0;
  bool is_compare_swap = false;
  /// Of each source; 0 for as fast as can be.
  sim::BitRate rate{};
  std::uint64_t seed = 0;
  std::optional<sim::Time> duration{};

  /// The options in force, by their long names.
  [[nodiscard]] std::map<std::string, std::string> describe() const;
};

/// The options that it takes, with their dashes.
std::vector<std::string> xpu_options_of(const WorkloadInfo& workload);
/// Throws an InputError.
XpuPlan plan_for_xpus(const WorkloadInfo& workload, const Request& request, NodeCount xpus, std::uint64_t seed);

}  // namespace nicsim::workloads
