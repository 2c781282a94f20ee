#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "proto/riscv/image.h"

namespace nicsim::platforms {

/// A TOML file that the build has put into the program.
struct ShippedFile {
  std::string_view name;
  std::string_view toml;
};

/// The files of platforms/.
std::span<const ShippedFile> shipped_platforms();
/// The files of traces/validation.
std::span<const ShippedFile> shipped_cases();
/// Throws an InputError if nicsim was built without a compiler for RISC-V.
std::shared_ptr<const riscv::Image> shipped_firmware();

}  // namespace nicsim::platforms
