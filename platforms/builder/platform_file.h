#pragma once

#include <string>

#include "config/settings.h"

namespace nicsim::platforms {

/// The version of platform files that this program reads.
inline constexpr int kPlatformFormat = 1;

/// Adds the settings of a shipped platform or a TOML file, after those of the platforms that it extends.
/// Returns its description. Throws an InputError with the file and line of a mistake.
std::string load_platform(const std::string& name_or_path, sim::Settings& settings);

}  // namespace nicsim::platforms
