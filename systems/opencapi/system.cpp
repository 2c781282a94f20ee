#include "systems/system.h"

namespace nicsim::opencapi {
namespace {

const systems::System kSystem({"opencapi", "OpenCAPI 3.0 as the host link", 20});

}  // namespace
}  // namespace nicsim::opencapi
