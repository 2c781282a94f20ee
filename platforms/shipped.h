#pragma once

#include <span>
#include <string_view>

namespace nicsim::platforms {

struct ShippedPlatform {
  std::string_view name;
  std::string_view toml;
};

/// The platform files of this folder, which the build puts into the program.
std::span<const ShippedPlatform> shipped_platforms();

}  // namespace nicsim::platforms
