#include "systems/system.h"

#include "models/slot/kernel_list.h"
#include "models/slot/slot.h"
#include "systems/strom/hardware/kernels.h"
#include "systems/strom/offload.h"
#include "systems/strom/workloads/kinds.h"

namespace nicsim::strom {
namespace {

const systems::System kSystem({"strom", "StRoM: kernels that are called over RDMA", 60}, nic::OffloadKind{read_config},
                              slot::NetworkGiver{"strom"},
                              std::vector<slot::ShippedKernel>{{"traverse", make_traverse},
                                                               {"consistent_read", make_consistent_read},
                                                               {"shuffle", make_shuffle},
                                                               {"filter", make_filter},
                                                               {"aggregate", make_aggregate},
                                                               {"hyperloglog", make_hyperloglog}},
                              workload_kinds());

}  // namespace
}  // namespace nicsim::strom
