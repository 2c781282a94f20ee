#pragma once

#include "config/command.h"

namespace nicsim::cli {

int protocol_command(const Words& words);

}  // namespace nicsim::cli
