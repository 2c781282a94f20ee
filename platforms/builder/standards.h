#pragma once

#include <string>
#include <vector>

namespace nicsim::platforms {

class Design;

/// Adds a warning for each thing in the design that a standard forbids. The model runs it all the same.
void warn_of_forbidden_values(const Design& design, std::vector<std::string>& warnings);

}  // namespace nicsim::platforms
