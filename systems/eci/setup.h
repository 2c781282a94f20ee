#pragma once

#include <string>

#include "platforms/builder/host_links.h"
#include "systems/eci/formats/table.h"

namespace nicsim::platforms {

/// The table in that file, or with no path the shipped one. Throws an InputError.
proto::eci::Table read_eci_table(const std::string& path);

/// Throws an InputError for parameters that do not fit together, and for a user's table that fails the search.
void check_eci(const eci::Config& config);

std::unique_ptr<attach::HostLink> make_eci(const NodeConfig& config, host::Processor& processor,
                                           software::Machine& machine);

}  // namespace nicsim::platforms
