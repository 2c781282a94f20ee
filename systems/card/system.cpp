#include "systems/system.h"

namespace nicsim::card {
namespace {

const systems::System kSystem({"card", "The HBM2 and DDR4 of an FPGA card", 50});

}  // namespace
}  // namespace nicsim::card
