#pragma once

#include "platforms/cli/arguments.h"

// Each command takes the words after its name, and returns the exit status.

namespace nicsim::cli {

int run_command(const Words& words);
int list_command(const Words& words);
int describe_command(const Words& words);
int check_command(const Words& words);

}  // namespace nicsim::cli
