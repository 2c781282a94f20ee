#pragma once

#include "workloads/options.h"

namespace nicsim::ernic {

/// What an ERNIC cannot do in the workloads of the reference NIC.
workloads::Restriction restriction();

}  // namespace nicsim::ernic
