#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace nicsim::sim {

struct RegisterField {
  std::string_view name;
  unsigned low_bit = 0;
  std::uint64_t mask = 0;
};

/// A register as both the hardware and its driver know it.
struct RegisterSpec {
  std::string_view name;
  std::uint32_t offset = 0;
  /// A description that begins with a bracket lists the fields, as in `[0] enable, [7:4] mode: what it does`. A field's
  /// name ends at the first punctuation mark. Bits in no field are reserved.
  std::string_view description;
  std::uint32_t size_B = 4;
  std::uint64_t reset = 0;
  bool is_read_only = false;
  /// A register of the same block whose bit 0 must be set before this one is written.
  const RegisterSpec* enabled_by = nullptr;

  [[nodiscard]] std::vector<RegisterField> fields() const;
  [[nodiscard]] std::uint64_t reserved_bits() const;

  /// The same register, `distance_B` further on.
  [[nodiscard]] constexpr RegisterSpec moved(std::uint32_t distance_B) const {
    RegisterSpec other = *this;
    other.offset += distance_B;
    return other;
  }
};

constexpr RegisterSpec read_only(RegisterSpec spec) {
  spec.is_read_only = true;
  return spec;
}

constexpr RegisterSpec enabled_by(const RegisterSpec& enable, RegisterSpec spec) {
  spec.enabled_by = &enable;
  return spec;
}

}  // namespace nicsim::sim
