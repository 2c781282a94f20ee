#pragma once

#include "config/arguments.h"
#include "report/calibration/fit.h"

namespace nicsim::cli {

/// The parameters that `calibrate` fits: each `KEY=LEAST..MOST` of `asked`, then those of the usual latencies that the
/// platform takes and the user has neither set nor bounded. Throws an InputError.
std::vector<calibration::Knob> knobs_of(const std::string& platform, const Words& overrides, const Words& asked);

}  // namespace nicsim::cli
