#pragma once

#include <fmt/format.h>

#include "sim/error.h"

namespace nicsim::sim {

/// Throws an InputError with that message. The arguments are evaluated whether or not it throws.
template <class... Arguments>
void refuse_if(bool is_wrong, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (is_wrong) {
    throw InputError(fmt::format(message, std::forward<Arguments>(arguments)...));
  }
}

}  // namespace nicsim::sim
