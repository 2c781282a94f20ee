#pragma once

#include "software/driver/register_window.h"
#include "software/machine.h"

namespace nicsim::software {

/// Brings the link up by the sequence in AMD's product guide PG203. Throws a RunError if the link does not come up.
void bring_up_cmac(const RegisterWindow& cmac, const PortSettings& port);
/// Turns both directions on, and does not wait for the link.
void switch_cmac_on(const RegisterWindow& cmac, const PortSettings& port);

}  // namespace nicsim::software
