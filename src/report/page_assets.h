#pragma once

#include <string_view>

namespace nicsim::report {

/// What the build puts into the program for report.html: Chart.js, and the files of the folder `page`.
extern const std::string_view kChartLibrary, kPageScript, kPageStyle;

}  // namespace nicsim::report
