#pragma once

#include <string_view>

namespace nicsim::calibration {

/// A part of a system: a parameter that `nicsim calibrate` fits on every platform that has it, unless the user sets it.
struct UsualKnob {
  /// The key and its bounds, as `--fit` takes them.
  std::string_view range;
};

}  // namespace nicsim::calibration
