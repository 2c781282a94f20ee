#pragma once

#include <memory>

#include "proto/riscv/image.h"

namespace nicsim::platforms {

/// Throws an InputError if nicsim was built without a compiler for RISC-V.
std::shared_ptr<const riscv::Image> shipped_firmware();

}  // namespace nicsim::platforms
