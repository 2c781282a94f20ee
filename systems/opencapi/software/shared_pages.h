#pragma once

#include "software/machine.h"

namespace nicsim::opencapi {

/// Gives a machine the software of a host whose MMU translates for the NIC: the process elements that lead the MMU to
/// each address space, the programs' own page table, and the thread that serves the NIC's page faults.
void share_address_space(software::Machine& machine);

}  // namespace nicsim::opencapi
