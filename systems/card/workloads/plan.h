#pragma once

#include <map>
#include <string>
#include <vector>

#include "workloads/options.h"

namespace nicsim::workloads {

/// What mem_bw and mem_lat must know of a card's memory.
struct CardFacts {
  /// The section of its keys: `hbm` or `ddr`.
  std::string name;
  unsigned channels = 0;
  std::uint64_t channel_B = 0;
  std::uint32_t beat_B = 0;
  /// Whether there could be a switch between its ports and its channels, and whether there is.
  bool may_have_switch = false, has_switch = false;
};

/// The reads of one port, or its writes.
struct CardStream {
  unsigned port = 0;
  unsigned channel = 0;
  bool is_write = false;
  sim::PhysicalAddress start{};
};

/// mem_bw or mem_lat with every choice made. As in Shuhai, access i of a stream is at start + i * stride mod window.
struct CardPlan {
  /// Sizes, strides and windows are multiples of this.
  static constexpr std::uint32_t kGrain_B = 32;

  CardFacts memory;
  bool measures_latency = false;
  std::vector<unsigned> ports{};
  std::vector<CardStream> streams{};
  std::uint32_t size_B = 0;
  std::uint64_t stride_B = 0, window_B = 0, spacing_B = 0;
  std::uint64_t iterations = 0;
  std::optional<sim::Time> duration{};
  /// Requests of a stream that have no response.
  std::uint64_t depth = 0;

  /// An access that would run past the end of its channel ends there. Where there are writes, so it is with the window.
  [[nodiscard]] sim::PhysicalAddress address_of(const CardStream& stream, std::uint64_t access) const;
  /// How often its stream has been through the window before.
  [[nodiscard]] std::uint64_t lap_of(std::uint64_t access) const { return access * stride_B / window_B; }
  [[nodiscard]] std::map<std::string, std::string> describe() const;
};

/// The options that the workload takes.
std::vector<std::string> card_options_of(const WorkloadInfo& workload);

/// Throws an InputError for options that do not go together.
CardPlan plan_for_card(const WorkloadInfo& workload, const Request& request, const CardFacts& memory);

}  // namespace nicsim::workloads
