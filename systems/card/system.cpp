#include "systems/system.h"

#include "systems/card/hardware/config.h"
#include "systems/card/workloads/benchmark.h"

namespace nicsim::card {
namespace {

const systems::System kSystem({"card", "The HBM2 and DDR4 of an FPGA card", 50},
                              sim::NodeKeys{[](const sim::Params& node) { node.keep<Memories>(node); }},
                              workload_kinds());

}  // namespace
}  // namespace nicsim::card
