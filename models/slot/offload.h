#pragma once

#include <deque>

#include "models/slot/host_calls.h"
#include "models/slot/kernel_list.h"
#include "models/nic/offload.h"

namespace nicsim::platforms {

inline constexpr sim::Declaration kKernelsOfSlots{"nic.kernels", "none", "KERNEL,...", sim::Origin::assumed,
                                                  "One for each slot: a shipped one, or a shared library"};

/// The slots of `nic.kernels`, which reach the memory that the host has registered.
class SlotsConfig final : public OffloadConfig {
 public:
  SlotsConfig(const sim::Params& node, std::vector<NamedKernel> its_kernels)
      : slot{node.child("nic.slot")}, kernels(std::move(its_kernels)) {}

  slot::Config slot;
  std::vector<NamedKernel> kernels;

  [[nodiscard]] std::vector<std::string> files() const override { return libraries_of(kernels); }
  [[nodiscard]] std::unique_ptr<Offload> build(NicParts& parts) const override;
};

class Slots final : public Offload {
 public:
  struct Place {
    Place(const sim::Scope& scope, const slot::Config& config, roce::DmaPort& port, const slot::Guard& guard)
        : slot(scope, config, port, guard), host(scope, config, slot, port) {}

    slot::Slot slot;
    slot::HostCalls host;
  };

  Slots(const SlotsConfig& config, NicParts& parts);

  std::deque<Place> places;

  void reset() override;
};

/// The host's calls have the local rights of a region in protection domain 0, and those by a QP the remote ones in its
/// domain.
slot::Guard guard_by_regions(roce::Engine& engine);

}  // namespace nicsim::platforms
