#include "systems/system.h"

#include "models/nic/offload_of.h"
#include "systems/centaur/hardware/shell.h"
#include "systems/centaur/workloads/kinds.h"

namespace nicsim::centaur {
namespace {

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const sim::Params params = node.child("nic.centaur");
  std::vector kernels = slot::read_kernels(
      params,
      {"operators", "none", "KERNEL,...", sim::Origin::assumed, "The operator of each of Centaur's slots, up to 4"},
      proto::centaur::kMostSlots);
  return kernels.empty() ? nullptr : nic::keep_offload<Shell>(node, Config{params, std::move(kernels)});
}

const systems::System kSystem({"centaur", "Centaur: hardware threads and their pipelines", 80},
                              nic::OffloadKind{read_config}, workload_kinds());

}  // namespace
}  // namespace nicsim::centaur
