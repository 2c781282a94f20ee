#pragma once

#include <cstdint>
#include <span>

namespace nicsim::sim {

/// A read-modify-write of one aligned, little-endian number. Operations and types are numbered as in Ultra Ethernet.
struct Atomic {
  /// RDMA's atomics have only this size, and so have those on the model's PCIe.
  static constexpr std::uint32_t kWord_B = 8;

  /// A conditional swap has `compare` on the left: `swap_if_less` swaps if `compare` is less than the number in memory.
  enum class Operation : std::uint8_t {
    min,
    max,
    sum,
    difference,
    product,
    logical_or,
    logical_and,
    bitwise_or,
    bitwise_and,
    logical_xor,
    bitwise_xor,
    read,
    write,
    swap_if_equal,
    swap_if_unequal,
    swap_if_at_most,
    swap_if_less,
    swap_if_at_least,
    swap_if_greater,
    /// Swaps only the bits that are set in `compare`.
    masked_swap
  };
  enum class Type : std::uint8_t { int8, uint8, int16, uint16, int32, uint32, int64, uint64, float32 = 10, float64 };

  static Atomic of_rdma(bool is_compare_swap, std::uint64_t swap_or_add, std::uint64_t compare) {
    return {is_compare_swap ? Operation::swap_if_equal : Operation::sum, Type::uint64, swap_or_add, compare};
  }
  /// Makes an atomic from two words in memory: the value to add or swap in, and the one to compare with.
  static Atomic of_operands(bool is_compare_swap, const std::uint8_t* operands);

  Operation operation = Operation::sum;
  Type type = Type::uint64;
  /// `operand` and `compare` hold the bit patterns of numbers of that type.
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;

  [[nodiscard]] bool compares() const { return operation >= Operation::swap_if_equal; }
  /// The size of the number, or zero for an unknown type.
  [[nodiscard]] std::uint32_t size_B() const {
    return type <= Type::uint64    ? 1U << (static_cast<unsigned>(type) / 2)
           : type == Type::float32 ? 4
           : type == Type::float64 ? 8
                                   : 0;
  }

  void apply(std::span<std::uint8_t> number) const;
};

}  // namespace nicsim::sim
