#pragma once

#include "models/attach/config.h"

namespace nicsim::platforms {

/// Blocks name what would help on PCIe. This puts the keys of another link in their place.
void adapt_relief(std::vector<std::string>& relief, const attach::Config& link, const sim::Settings& settings);

}  // namespace nicsim::platforms
