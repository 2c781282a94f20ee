#include "models/iommu/fault_log.h"

#include <fmt/format.h>

namespace nicsim::iommu {
namespace reg = proto::translation_registers;

FaultLog::FaultLog(const sim::Scope& scope, sim::RegisterFile& registers) : scope_(scope) {
  registers.add_read_only(reg::kFaultCount, [this] { return visible(); });
  registers.add(reg::kFaultIndex);
  registers.add_read_only(reg::kFaultRecord, [this, &registers] {
    const std::uint64_t index = registers[reg::kFaultIndex];
    return index < visible() ? records_[index].value.encode() : 0;
  });
  scope.on_failure([this](sim::Simulation::Lines& lines) {
    if (!records_.empty()) {
      const auto& [at, fault] = records_.front();
      lines.push_back(fmt::format("the first fault, at {:.3f} us, was a {} page {:#x}, {}", sim::to_ns(at) / 1000,
                                  fault.is_write ? "write to" : "read of", fault.page,
                                  fault.is_table_unreadable ? "whose page table the bus refused to read"
                                  : fault.is_read_only      ? "which is read-only"
                                                            : "which is not mapped"));
    }
  });
}

void FaultLog::add(const Fault& fault, const sim::Timetable& times) {
  (fault.is_table_unreadable ? walk_errors_ : faults_) += times.size();
  for (const auto& [range, firings] : watched_) {
    if (range.contains(fault.page) && !fault.is_table_unreadable) {
      firings.record();
    }
  }
  for (std::uint32_t i = 0; i < times.size() && records_.size() < reg::kFaultRecords; ++i) {
    records_.push_back({times[i], fault});
  }
}

}  // namespace nicsim::iommu
