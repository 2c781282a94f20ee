// The reference machine plugs in as the systems do, and is always there.

#include "models/slot/examples.h"
#include "models/slot/offload.h"
#include "models/slot/workloads/kernel_bench.h"
#include "systems/system.h"

namespace nicsim::systems {
namespace {

const System kReference({"reference", "A RoCEv2 NIC with slots for kernels, on PCIe", 0},
                        nic::OffloadKind{slot::read_slots},
                        std::vector<slot::ShippedKernel>{{"copy", slot::make_copy},
                                                         {"transform", slot::make_transform},
                                                         {"search", slot::make_search}},
                        slot::kernel_kind());

}  // namespace
}  // namespace nicsim::systems
