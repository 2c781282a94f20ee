#include "systems/strom/formats/digests.h"

#include <isa-l/crc64.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "proto/device/descriptors.h"
#include "systems/strom/formats/rpc.h"

namespace nicsim::proto::strom {
namespace {

/// The finaliser of MurmurHash3. The addend keeps 0 from hashing to 0.
std::uint64_t hash_of(std::uint64_t tuple) {
  std::uint64_t value = tuple + 0x9E3779B97F4A7C15ULL;
  value = (value ^ (value >> 33U)) * 0xFF51AFD7ED558CCDULL;
  value = (value ^ (value >> 33U)) * 0xC4CEB9FE1A85EC53ULL;
  return value ^ (value >> 33U);
}

/// What the empty registers, of this share, add to the harmonic sum. Unlike a switch to linear counting, this series
/// leaves no range of counts with a bias.
double weight_of_empty(double share) {
  double sum = share;
  for (int doublings = 0; share > 0; ++doublings) {
    share *= share;
    sum += std::ldexp(share, doublings);
  }
  return sum;
}

}  // namespace

std::uint64_t crc64(ConstBytes bytes) { return crc64_ecma_refl(0, bytes.data(), bytes.size()); }

bool is_consistent(ConstBytes object) {
  return crc64(object.first(object.size() - kCrc_B)) == load<std::uint64_t>(object.last(kCrc_B));
}

void Sketch::add(std::uint64_t tuple) {
  const std::uint64_t hash = hash_of(tuple);
  std::uint8_t& rank = ranks_.at(hash % kRegisters);
  rank = std::max(rank, static_cast<std::uint8_t>(std::countl_zero(hash | (kRegisters - 1)) + 1));
}

std::uint64_t Sketch::estimate() const {
  const auto empty = static_cast<double>(std::ranges::count(ranks_, 0));
  if (empty == kRegisters) {
    return 0;
  }
  double sum = kRegisters * weight_of_empty(empty / kRegisters);
  for (const std::uint8_t rank : ranks_) {
    sum += rank > 0 ? std::ldexp(1.0, -rank) : 0;
  }
  // Chosen tuples can fill every register.
  return static_cast<std::uint64_t>(
      std::min(0x1p63, std::round(double{kRegisters} * kRegisters / (2 * std::numbers::ln2 * sum))));
}

}  // namespace nicsim::proto::strom
