#pragma once

#include "platforms/builder/platform.h"
#include "systems/card/workloads/plan.h"

namespace nicsim::platforms {

/// Of the memory of node0's card with that name, or with none its first. Throws an InputError if it is not there.
workloads::CardFacts facts_of_card(const Design& design, std::string_view name);

/// Builds that memory with the ports of the plan, and runs the plan on it.
report::Results run_on_card(Platform& platform, const Design& design, const workloads::CardPlan& plan);

}  // namespace nicsim::platforms
