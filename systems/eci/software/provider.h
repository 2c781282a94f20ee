#pragma once

#include "software/machine.h"
#include "systems/eci/hardware/config.h"

namespace nicsim::eci {

/// Gives the NIC a driver whose doorbells and completions travel as cache lines, as far as `config` asks for that.
void use_lines(software::NicInfo& nic, const Config& config);

}  // namespace nicsim::eci
