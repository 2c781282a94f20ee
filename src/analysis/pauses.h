#pragma once

#include "analysis/bottleneck.h"
#include "analysis/network.h"

namespace nicsim::analysis {

/// What limited the traffic between some nodes of a network. It follows pauses to their cause, which may lie off the
/// traffic's own way.
Bottleneck find_bottleneck_between(std::span<const sim::NodePair> pairs, const Network& network, const Period& period,
                                   SendQueues own_queues);

}  // namespace nicsim::analysis
