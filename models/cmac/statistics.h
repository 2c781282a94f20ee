#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "proto/device/cmac_registers.h"
#include "proto/wire/bytes.h"
#include "sim/register_file.h"

namespace nicsim::cmac {

/// A 48-bit counter as software sees it: the count between the last two ticks, which saturates.
class TickedCounter {
 public:
  void attach(sim::RegisterFile& registers, std::string_view name, std::uint32_t offset);
  void add(std::uint64_t amount) { running_ += amount; }
  void tick() { shown_ = std::min(std::exchange(running_, 0), kLargest); }

 private:
  static constexpr std::uint64_t kLargest = (std::uint64_t{1} << 48U) - 1;

  std::uint64_t running_ = 0;
  std::uint64_t shown_ = 0;
};

/// The counters of one direction. Lengths include the FCS.
class FrameStatistics {
 public:
  enum class Direction : std::uint8_t { tx, rx };

  FrameStatistics(const sim::Scope& scope, sim::RegisterFile& registers, Direction direction);

  void count(proto::ConstBytes frame, bool is_good);
  void count(proto::cmac_registers::FrameCounter counter, std::uint64_t amount = 1) {
    counters_[counter / kStride].add(amount);
  }
  void count_pause(bool is_global) {
    ++pause_frames_;
    count(is_global ? proto::cmac_registers::kPause : proto::cmac_registers::kPriorityPause);
  }
  void tick() { std::ranges::for_each(counters_, &TickedCounter::tick); }

 private:
  static constexpr unsigned kStride = 8;

  std::array<TickedCounter, (proto::cmac_registers::kRxTruncated / kStride) + 1> counters_{};
  sim::Counter frames_;
  sim::Counter bytes_;
  sim::Counter pause_frames_;
};

}  // namespace nicsim::cmac
