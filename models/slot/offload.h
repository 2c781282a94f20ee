#pragma once

#include <deque>

#include "models/nic/offload.h"
#include "models/slot/host_calls.h"
#include "models/slot/kernel_list.h"

namespace nicsim::slot {

inline constexpr sim::Declaration kKernelsOfSlots{"nic.kernels", "none", "KERNEL,...", sim::Origin::assumed,
                                                  "One for each slot: a shipped one, or a shared library"};

/// The slots of `nic.kernels`, which reach the memory that the host has registered.
class OffloadConfig final : public nic::OffloadConfig {
 public:
  OffloadConfig(const sim::Params& node, std::vector<NamedKernel> its_kernels)
      : slot{node.child("nic.slot")}, kernels(std::move(its_kernels)) {}

  Config slot;
  std::vector<NamedKernel> kernels;

  [[nodiscard]] std::vector<std::string> files() const override { return libraries_of(kernels); }
  [[nodiscard]] std::unique_ptr<nic::Offload> build(nic::Parts& parts) const override;
};

/// For a `nic::OffloadKind`.
const nic::OffloadConfig* read_slots(const sim::Params& node);

class Slots final : public nic::Offload {
 public:
  struct Place {
    Place(const sim::Scope& scope, const Config& config, roce::DmaPort& port, const Guard& guard)
        : slot(scope, config, port, guard), host(scope, config, slot, port) {}

    Slot slot;
    HostCalls host;
  };

  Slots(const OffloadConfig& config, nic::Parts& parts);

  std::deque<Place> places;

  void reset() override;
};

/// The host's calls have the local rights of a region in protection domain 0, and those by a QP the remote ones in its
/// domain.
Guard guard_by_regions(roce::Engine& engine);

}  // namespace nicsim::slot
