#pragma once

#include <vector>

#include "models/slot/slot.h"

namespace nicsim::slot {

/// One registered range, with bytes of its own.
struct PlainMemory {
  sim::VirtualAddress address;
  proto::Key key{};
  std::vector<std::uint8_t> bytes;
};

/// Runs a call to its return as a plain function, with no clock and no limit to any FIFO. Throws a RunError for a
/// kernel that does not return.
Outcome run_untimed(Kernel& kernel, const Job& job, PlainMemory& memory,
                    std::array<std::uint64_t, kControlRegisters>& registers);

}  // namespace nicsim::slot
