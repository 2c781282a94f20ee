#pragma once

#include <deque>

#include "models/nic/offload.h"
#include "models/slot/host_calls.h"
#include "models/slot/kernel_list.h"

namespace nicsim::slot {

inline constexpr sim::Declaration kKernelsOfSlots{"nic.kernels", "none", "KERNEL,...", sim::Origin::assumed,
                                                  "The kernel of each slot: a shipped one, or a shared library"};

/// The slots of `nic.kernels`, which reach the memory that the host has registered.
struct SlotsConfig {
  std::vector<NamedKernel> kernels;
  Config slot;
};

/// Reads `nic.kernels`, as the `nic::OffloadKind` of the slots.
const nic::OffloadConfig* read_slots(const sim::Params& node);

class Slots final : public nic::Offload {
 public:
  struct Place {
    Place(const sim::Scope& scope, const Config& config, ports::DmaPort& port, const Guard& guard)
        : slot(scope, config, port, guard), host(scope, config, slot, port) {}

    Slot slot;
    HostCalls host;
  };

  Slots(const SlotsConfig& config, nic::Parts& parts);

  std::deque<Place> places;

  void reset() override;

 private:
  std::optional<ports::HostAddress> guard(const Transfer& transfer, Direction direction);

  ports::DmaPort dma_;
  ports::Inquirer<ports::RightsCheck> rights_;
};

}  // namespace nicsim::slot
