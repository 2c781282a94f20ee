#include "systems/system.h"
#include "workloads/kinds.h"

namespace nicsim::systems {
namespace {

const System kReferenceWorkloads({"reference", "", -1}, workloads::perftest_kinds(), workloads::file_kinds(),
                                 workloads::dma_kinds(), workloads::register_kind(), workloads::udp_kinds(),
                                 workloads::bare_kinds());

}  // namespace
}  // namespace nicsim::systems
