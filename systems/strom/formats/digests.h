#pragma once

#include <array>
#include <cstdint>

#include "proto/wire/bytes.h"

// What StRoM's kernels and their hosts both compute.

namespace nicsim::proto::strom {

/// ECMA-182's polynomial, reflected and inverted, as in xz.
std::uint64_t crc64(ConstBytes bytes);
/// Whether the object's last 8 B are the CRC of the rest.
bool is_consistent(ConstBytes object);

/// A HyperLogLog sketch. Its standard error is 1.04 over the root of `kRegisters`.
class Sketch {
 public:
  static constexpr unsigned kIndexBits = 14;
  static constexpr std::uint32_t kRegisters = 1U << kIndexBits;

  void add(std::uint64_t tuple);
  /// Estimates how many distinct tuples were added.
  [[nodiscard]] std::uint64_t estimate() const;

 private:
  std::array<std::uint8_t, kRegisters> ranks_{};
};

}  // namespace nicsim::proto::strom
