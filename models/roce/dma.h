#pragma once

#include "models/ports/dma_port.h"

namespace nicsim::roce {

using ports::DmaChannel, ports::DmaPort, ports::require_success;

}  // namespace nicsim::roce
