#pragma once

#include "software/verbs/provider.h"
#include "systems/ernic/hardware/config.h"

namespace nicsim::ernic {

std::unique_ptr<verbs::Provider> make_provider(software::Driver& driver, const Config& config);

}  // namespace nicsim::ernic
