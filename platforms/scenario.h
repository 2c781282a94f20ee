#pragma once

#include "software/host.h"

namespace nicsim {

/// Makes a command out of a program: `NAME PLATFORM [--set, --fault, --seed, --json, --pcap ...]`.
/// Call it from `sc_main` and return what it returns, which is the exit status of `nicsim run`.
int run_scenario(int argc, char** argv, const software::Program& program);

}  // namespace nicsim
