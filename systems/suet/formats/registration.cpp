#include "systems/suet/formats/frame.h"
#include "systems/system.h"

namespace nicsim::suet {
const systems::System kSuetFormat({"suet", "", 40}, link::FrameFormat{proto::suet::classify, proto::suet::sight});
}  // namespace nicsim::suet
