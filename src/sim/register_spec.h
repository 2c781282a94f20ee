#pragma once

#include <cstdint>
#include <string_view>

namespace nicsim::sim {

/// A register as both the hardware and its driver know it.
struct RegisterSpec {
  std::string_view name;
  std::uint32_t offset = 0;
  std::string_view description;
  std::uint32_t size_B = 4;
  std::uint64_t reset = 0;
};

}  // namespace nicsim::sim
