#pragma once

#include <algorithm>
#include <vector>

#include "proto/device/translation_registers.h"
#include "sim/firings.h"
#include "sim/register_file.h"

namespace nicsim::iommu {

/// The first faults of a translator, for software (as VT-d 5.10, 7.2.1 logs them) and for the report of a failed run.
class FaultLog {
 public:
  using Fault = proto::translation_registers::Fault;

  FaultLog(const sim::Scope& scope, sim::RegisterFile& registers);

  void add(const Fault& fault, const sim::Timetable& times);
  /// An injected fault has unmapped `range`. Each later fault in that range counts as a firing of it.
  void watch(sim::AddressRange range, const sim::Firings& firings) { watched_.emplace_back(range, firings); }

 private:
  /// How many records software can see yet: a pipeline that runs ahead logs faults before their time.
  [[nodiscard]] std::size_t visible() const {
    const auto is_to_come = [this](const sim::Timed<Fault>& record) { return record.at >= scope_.now(); };
    return static_cast<std::size_t>(std::ranges::find_if(records_, is_to_come) - records_.begin());
  }

  sim::Scope scope_;
  std::vector<sim::Timed<Fault>> records_;
  std::vector<std::pair<sim::AddressRange, sim::Firings>> watched_;
  sim::Counter faults_ = scope_.mishap("faults", "lookups", "Requests to a page that is unmapped or read-only");
  sim::Counter walk_errors_ =
      scope_.mishap("walk_errors", "lookups", "Requests whose walk could not read the page table");
};

}  // namespace nicsim::iommu
