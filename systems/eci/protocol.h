#pragma once

#include <string>
#include <string_view>

#include "config/command.h"
#include "systems/eci/formats/table.h"

namespace nicsim::eci {

/// The text of protocol.txt, which the build puts into the program.
std::string_view shipped_table();

/// The table in that file, or with no path the shipped one. Throws an InputError.
proto::eci::Table read_table(const std::string& path);

/// Runs `nicsim protocol`, and returns its exit status.
int protocol_command(const cli::Words& words);

}  // namespace nicsim::eci
