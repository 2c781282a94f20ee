#pragma once

#include <vector>

#include "sim/storage.h"
#include "systems/card/workloads/plan.h"

namespace nicsim::card {

/// The bytes that mem_bw and mem_lat move, and their untimed check. They depend on the address, and those of a write
/// also on its lap through the window.
class CardContent {
 public:
  CardContent(const CardPlan& plan, sim::Storage& storage) : plan_(plan), storage_(storage) {}

  /// Gives the memory what a read should find, or `data` what a write should carry.
  void prepare(const CardStream& stream, std::uint64_t access, std::span<std::uint8_t> data);
  /// Whether a read has got its bytes, or a write that has been answered has left them. Any write that has been sent
  /// since, up to `newest`, may have replaced them.
  bool is_right(const CardStream& stream, std::uint64_t access, std::uint64_t newest,
                std::span<const std::uint8_t> data);

 private:
  const CardPlan& plan_;
  sim::Storage& storage_;
  std::vector<bool> is_filled_ = std::vector<bool>(plan_.memory.size_B() / sim::kPage_B);  // by page
  std::vector<std::uint8_t> expected_ = std::vector<std::uint8_t>(plan_.size_B), stored_ = expected_;
};

}  // namespace nicsim::card
