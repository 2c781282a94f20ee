#pragma once

#include "platforms/builder/design.h"

// Parameters that do nothing because of another block's settings. A block's own `check` knows the rest.

namespace nicsim::platforms {

/// It comes before the blocks' own checks, so that a user hears first of the outermost switch.
void mark_idle_keys(const NodeConfig& node);
/// Those of the network, and those of the nodes that depend on it.
void mark_idle_keys(const Design& design);

}  // namespace nicsim::platforms
