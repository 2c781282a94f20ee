#include "systems/system.h"
#include "systems/tcp/formats/frame_format.h"

namespace nicsim::tcp {
const systems::System kTcpFormat({"tcp", "", 90}, link::FrameFormat{proto::tcp::classify, proto::tcp::sight});
}  // namespace nicsim::tcp
