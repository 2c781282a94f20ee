#include "systems/system.h"

#include "models/nic/offload_of.h"
#include "systems/coyote/hardware/shell.h"
#include "systems/coyote/workloads/kinds.h"

namespace nicsim::coyote {
namespace {

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const sim::Params params = node.child("nic.coyote");
  const std::uint32_t vfpgas =
      params.count({"vfpgas", "0", "0..15", sim::Origin::assumed, "Coyote's slots for tenants; 0 for no Coyote"});
  return vfpgas == 0 ? nullptr : nic::keep_offload<Shell>(node, Config{params, vfpgas});
}

const systems::System kSystem({"coyote", "Coyote: a shell with vFPGAs for tenants", 70}, nic::OffloadKind{read_config},
                              workload_kinds());

}  // namespace
}  // namespace nicsim::coyote
