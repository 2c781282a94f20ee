#include "systems/system.h"

namespace nicsim::suet {
namespace {

const systems::System kSystem({"suet", "XPUs that load and store over SUE-T", 40});

}  // namespace
}  // namespace nicsim::suet
