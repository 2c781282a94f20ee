#pragma once

#include <span>
#include <string_view>

namespace nicsim::platforms {

/// A TOML file that the build has put into the program.
struct ShippedFile {
  std::string_view name;
  std::string_view toml;
};

/// From this folder.
std::span<const ShippedFile> shipped_platforms();
/// From traces/validation.
std::span<const ShippedFile> shipped_cases();

}  // namespace nicsim::platforms
