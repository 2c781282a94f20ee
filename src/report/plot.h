#pragma once

#include <span>
#include <string>

#include "report/validation.h"

namespace nicsim::report {

/// One series, of at least two points in order of x.
using Panel = std::span<const ValidationRow>;

/// Draws measured points and a simulated line, over a logarithmic x axis and a y axis that begins at 0. The panels
/// stand three to a row, under one legend.
std::string to_svg(std::span<const Panel> panels);

}  // namespace nicsim::report
