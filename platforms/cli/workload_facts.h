#pragma once

#include "platforms/builder/design.h"
#include "workloads/facts.h"

namespace nicsim::cli {

/// What workloads may know of a design. The result refers to it.
workloads::Facts facts_of(const platforms::Design& design, std::uint64_t seed);

}  // namespace nicsim::cli
