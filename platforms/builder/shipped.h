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
/// The text of eci_protocol.txt.
std::string_view shipped_eci_protocol();

}  // namespace nicsim::platforms
