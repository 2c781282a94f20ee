#include "systems/system.h"

namespace nicsim::ernic {
namespace {

const systems::System kSystem({"ernic", "AMD's ERNIC: its registers, queues and driver", 10});

}  // namespace
}  // namespace nicsim::ernic
