#include "systems/system.h"

#include "systems/accl/offload.h"
#include "systems/accl/workloads/kinds.h"

namespace nicsim::accl {
namespace {

const systems::System kSystem({"accl", "ACCL: an engine for collectives", 100}, nic::OffloadKind{read_config},
                              workload_kinds());

}  // namespace
}  // namespace nicsim::accl
