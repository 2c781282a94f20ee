#pragma once

#include "models/slot/kernel.h"

// StRoM's kernels. formats/rpc.h has their arguments.

namespace nicsim::strom {

// These two reply to their caller's peer, or to the host's memory if the host calls.
/// Returns the place in the list of the element that matched, from 1, or 0 if none did.
std::unique_ptr<slot::Kernel> make_traverse();
/// Returns how often it read the object.
std::unique_ptr<slot::Kernel> make_consistent_read();

/// Returns the tuples of the call. The last call's output is the tuples in each partition, as 8 B each.
std::unique_ptr<slot::Kernel> make_shuffle();
/// Returns the tuples that it kept.
std::unique_ptr<slot::Kernel> make_filter();
std::unique_ptr<slot::Kernel> make_aggregate();
/// The last call returns the estimate.
std::unique_ptr<slot::Kernel> make_hyperloglog();

}  // namespace nicsim::strom
