#pragma once

#include <string>
#include <vector>

#include "sim/address.h"
#include "systems/card/hardware/config.h"
#include "workloads/order.h"

namespace nicsim::card {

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

  /// The memory under test, and the section of its keys: `hbm` or `ddr`.
  const Config& memory;
  std::string memory_name;
  bool measures_latency = false;
  std::vector<unsigned> ports{};
  std::vector<CardStream> streams{};
  std::uint32_t size_B = 0;
  std::uint64_t stride_B = 0, window_B = 0, spacing_B = 0;
  std::uint64_t iterations = 0;
  /// The most requests of a stream that await their response.
  std::uint64_t depth = 0;

  /// An access that would run past the end of its channel ends there. Where there are writes, so it is with the window.
  [[nodiscard]] sim::PhysicalAddress address_of(const CardStream& stream, std::uint64_t access) const;
  /// How often its stream has been through the window before.
  [[nodiscard]] std::uint64_t lap_of(std::uint64_t access) const { return access * stride_B / window_B; }
};

std::vector<workloads::Option> card_options(bool measures_latency);
/// Throws an InputError for options that do not go together.
CardPlan plan_for_card(workloads::Order& order, bool measures_latency);

}  // namespace nicsim::card
