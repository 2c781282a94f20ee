#pragma once

#include "software/driver/register_window.h"
#include "software/machine.h"

namespace nicsim::software {

/// Follows the bring-up sequence of PG203, and returns with the link up or throws a RunError.
void bring_up_cmac(Cpu& cpu, const RegisterWindow& cmac, const PortSettings& port);

}  // namespace nicsim::software
