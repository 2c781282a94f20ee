#pragma once

#include <functional>

namespace nicsim::ports {

/// The wire by which a block asks for software. True: a new piece of work is first in its queue. False: none is left.
using Attention = std::function<void(bool)>;

}  // namespace nicsim::ports
