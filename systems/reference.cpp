// The reference machine plugs in as the systems do, and is always there.

#include "models/attach/host_link.h"
#include "models/firmware/faults.h"
#include "models/link/fault.h"
#include "models/nic/nic.h"
#include "models/pcie/faults.h"
#include "models/slot/examples.h"
#include "models/slot/offload.h"
#include "models/slot/workloads/kernel_bench.h"
#include "systems/system.h"
#include "workloads/kinds.h"

namespace nicsim::systems {
namespace {

const System kReference({"reference", "A RoCEv2 NIC with slots for kernels, on PCIe", 0},
                        // Workloads
                        workloads::perftest_kinds(), workloads::flows_kind(), workloads::replay_kind(),
                        workloads::dma_kinds(), workloads::register_kind(), workloads::udp_kinds(),
                        workloads::bare_kinds(), slot::kernel_kind(),
                        // The slots and their kernels
                        nic::OffloadKind{slot::read_slots, slot::kSlots}, slot::ShippedKernel{"copy", slot::make_copy},
                        slot::ShippedKernel{"transform", slot::make_transform},
                        slot::ShippedKernel{"search", slot::make_search},
                        // Faults
                        link::fault_kinds(), software::kUnmappedPage, attach::kLineErrors, pcie::kTlpErrors,
                        pcie::kLostRead, pcie::kAbortedRead, cmac::kNoAlignment, firmware::kLostInterrupt,
                        firmware::kEccError, nic::kSuddenReset);

}  // namespace
}  // namespace nicsim::systems
