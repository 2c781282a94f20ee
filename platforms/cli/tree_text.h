#pragma once

#include <string>

#include "platforms/builder/design.h"

namespace nicsim::platforms {

/// Each node's PCIe tree, and the route from each NIC to each GPU. Nodes that are alike are shown once.
std::string describe_trees(const Design& design);
/// Each port of each Ethernet switch. It is empty if there is none.
std::string describe_network(const Design& design);

/// The sizes and times of LLR, CBFC and SUE-T that may be `auto`.
std::string describe_automatic(const Design& design);

}  // namespace nicsim::platforms
