#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "proto/device/slot_registers.h"

// The payload of StRoM's RPCs, and the arguments of its kernels. All is little-endian.

namespace nicsim::proto::strom {

using Words = std::array<std::uint64_t, 8>;

/// The payload of `rpc_parameters`. It calls a kernel that has no streams, and otherwise serves the next `rpc_write`.
struct Parameters {
  Words arguments{};
  /// The responder's memory for the kernel's output.
  slot_registers::Memory destination{};
  /// An address at the requester. An RDMA WRITE puts a `ReturnEntry` there, after all that the kernel has sent.
  std::uint64_t return_address = 0;
  std::uint32_t return_key = 0;
  /// The `count` of that entry.
  std::uint16_t tag = 0;
  std::uint16_t reserved = 0;
};
static_assert(sizeof(Parameters) == 96);

template <class Arguments>
Words words_of(const Arguments& arguments) {
  return std::bit_cast<Words>(arguments);
}

/// A comparison of unsigned numbers, with the data on the left.
enum class Comparison : std::uint8_t { equal, less, greater, unequal };

constexpr bool holds(std::uint64_t left, Comparison comparison, std::uint64_t right) {
  const std::array results = {left == right, (left < right), (left > right), left != right};
  return results.at(static_cast<std::size_t>(comparison));
}

/// Keys and pointers have 8 B, and lie at positions that count 4 B.
inline constexpr std::uint32_t kPosition_B = 4;
inline constexpr std::uint32_t kLongestElement_B = 64;

struct TraverseArguments {
  std::uint64_t first_element = 0;
  /// The key of the region that holds the elements and the values.
  std::uint64_t region_key = 0;
  std::uint64_t wanted = 0;
  /// A bit for each position that holds a key. The lowest that matches counts.
  std::uint16_t key_mask = 1;
  Comparison comparison = Comparison::equal;
  std::uint8_t value_position = 0;
  /// If it is not 0, `value_position` counts from the key that matched.
  std::uint8_t is_value_relative = 0;
  std::uint8_t next_position = 0;
  /// If it is 0, there is only one element, as in a hash table's bucket.
  std::uint8_t has_next = 1;
  std::uint8_t unused = 0;
  std::uint64_t value_B = 0;
  std::uint64_t reply_address = 0;
  std::uint64_t reply_key = 0;
  std::uint64_t reserved = 0;
};

inline constexpr std::uint32_t kCrc_B = 8;
inline constexpr std::uint32_t kLongestObject_B = 64 * 1024;
inline constexpr std::uint32_t kMostAttempts = 1024;

struct ConsistentReadArguments {
  std::uint64_t object = 0;
  std::uint64_t region_key = 0;
  /// The object's length includes its last 8 B, which are the CRC of the rest.
  std::uint64_t length_B = 0;
  std::uint64_t attempts = 0;
  std::uint64_t reply_address = 0;
  std::uint64_t reply_key = 0;
  std::array<std::uint64_t, 2> reserved{};
};

/// The stream kernels work on unsigned numbers of this size.
inline constexpr std::uint32_t kTuple_B = 8;

struct FilterArguments {
  std::uint64_t operand = 0;
  Comparison comparison = Comparison::equal;
  std::array<std::uint8_t, 55> reserved{};
};

enum class Aggregation : std::uint8_t { sum, minimum, maximum, count };

struct AggregateArguments {
  /// If it is 0, the tuples pass on to the output.
  std::uint64_t drops_tuples = 0;
  Aggregation aggregation = Aggregation::sum;
  std::array<std::uint8_t, 55> reserved{};
};

/// A shuffle or an estimate may take several calls. A call without these flags is its only one.
inline constexpr std::uint64_t kContinues = 1;
inline constexpr std::uint64_t kHasMore = 2;

struct HyperLogLogArguments {
  std::uint64_t drops_tuples = 0;
  std::uint64_t flags = 0;
  std::array<std::uint64_t, 6> reserved{};
};

inline constexpr std::uint32_t kMostPartitionBits = 10;

/// A tuple goes to the partition that `bits` of its bits name, from bit `shift` up.
struct ShuffleArguments {
  std::uint64_t first_partition = 0;
  std::uint64_t region_key = 0;
  /// The room in each partition, and the distance to the next.
  std::uint64_t partition_B = 0;
  std::uint64_t bits = 0;
  std::uint64_t shift = 0;
  std::uint64_t flags = 0;
  /// If it is not 0, the partitions lie at the peer of this QP. Only the host may ask for that.
  std::uint64_t qp = 0;
  std::uint64_t reserved = 0;

  friend bool operator==(const ShuffleArguments&, const ShuffleArguments&) = default;
};

}  // namespace nicsim::proto::strom
