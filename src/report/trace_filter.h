#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "sim/units.h"

namespace nicsim::report {

/// What `--trace` and `--vcd` keep.
struct TraceFilter {
  sim::Time from{};
  sim::Time until = sim::kNever;
  /// Consecutive parts of a block's name, such as `node0.nic` or `tlb`. With none, every block is kept.
  std::vector<std::string> blocks{};

  static bool matches(const std::string& name, const std::string& block) {
    return ('.' + name + '.').find('.' + block + '.') != std::string::npos;
  }
  [[nodiscard]] bool keeps(const std::string& name) const {
    return blocks.empty() ||
           std::ranges::any_of(blocks, [&](const std::string& block) { return matches(name, block); });
  }
};

}  // namespace nicsim::report
