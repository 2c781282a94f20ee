#pragma once

#include <functional>

namespace nicsim::ports {

/// The wire by which a block asks for software: true when new work is first in its queue, false when none is left.
using Attention = std::function<void(bool)>;

}  // namespace nicsim::ports
