#pragma once

#include <fmt/format.h>

#include "sim/error.h"

namespace nicsim::sim {

/// Throws a RunError if `is_wrong`. The arguments are evaluated either way, so they should cost little.
template <class... Arguments>
void fail_if(bool is_wrong, fmt::format_string<Arguments...> problem, Arguments&&... arguments) {
  if (is_wrong) {
    throw RunError(fmt::format(problem, std::forward<Arguments>(arguments)...));
  }
}

}  // namespace nicsim::sim
