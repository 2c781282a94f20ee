#include "models/iommu/miss_queue.h"

#include <fmt/format.h>

#include "proto/device/descriptors.h"
#include "proto/device/translation_registers.h"

namespace nicsim::iommu {

MissQueue::MissQueue(const sim::Scope& scope, sim::RegisterFile& registers, ports::Attention attention,
                     std::function<void(WalkerId)> on_answer)
    : scope_(scope), attention_(std::move(attention)), on_answer_(std::move(on_answer)) {
  namespace tlb_reg = proto::translation_registers;
  registers.add_read_only(tlb_reg::kMiss, [this] {
    return misses_.empty() ? 0 : misses_.front().address | tlb_reg::kMissValid | (is_stale_ ? tlb_reg::kMissStale : 0);
  });
  registers.add(tlb_reg::kFill, [this](std::uint64_t entry) {
    if (!misses_.empty()) {
      is_stale_ = false;
      answer(entry);
    }
  });
  registers.add(tlb_reg::kMissInterrupt);
  scope.on_failure([this](sim::Simulation::Lines& lines) {
    if (!misses_.empty()) {
      lines.push_back(fmt::format("the miss of page {:#x} has waited for software since {:.3f} us",
                                  misses_.front().address, sim::to_ns(misses_.front().since) / 1000));
    }
  });
}

void MissQueue::add(WalkerId walker, std::uint64_t address, std::span<std::uint8_t> answer) {
  misses_.push({walker, address, answer, scope_.now()});
  if (misses_.size() == 1) {
    attention_(true);
  }
}

void MissQueue::answer(std::uint64_t entry) {
  // No page is smaller than the one that missed, and a size that software left out must not make it so.
  constexpr std::uint64_t kSizeUnit = std::uint64_t{1} << proto::TableEntry::kSizeShift;
  const std::uint64_t size_bits = std::clamp<std::uint64_t>(entry / kSizeUnit, sim::kPageBits, proto::bits_below(2));
  const Miss miss = misses_.pop();
  proto::store((entry % kSizeUnit) + (size_bits * kSizeUnit), miss.answer);
  on_answer_(miss.walker);
  attention_(!misses_.empty());
}

}  // namespace nicsim::iommu
