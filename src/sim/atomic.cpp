#include "sim/atomic.h"

#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstring>
#include <type_traits>

namespace nicsim::sim {
namespace {

using enum Atomic::Operation;

static_assert(std::endian::native == std::endian::little);

template <class T>
T number_in(std::uint64_t bits) {
  T number{};
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

template <class T>
std::uint64_t bits_of(T number) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof number);
  return bits;
}

template <class T>
std::uint64_t result_of(const Atomic& atomic, std::uint64_t old_bits) {
  // Integers wrap, whatever their sign.
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  const auto a = number_in<Wrapping>(old_bits);
  const auto b = number_in<Wrapping>(atomic.operand);
  const T old = number_in<T>(old_bits);
  const T operand = number_in<T>(atomic.operand);
  const T compare = number_in<T>(atomic.compare);
  const auto swap_if = [&](bool holds) { return holds ? atomic.operand : old_bits; };
  switch (atomic.operation) {
    case min:
      return swap_if(operand < old);
    case max:
      return swap_if(operand > old);
    case sum:
      return bits_of(a + b);
    case difference:
      return bits_of(a - b);
    case product:
      return bits_of(a * b);
    case logical_or:
      return bits_of(static_cast<T>(old != 0 || operand != 0));
    case logical_and:
      return bits_of(static_cast<T>(old != 0 && operand != 0));
    case logical_xor:
      return bits_of(static_cast<T>((old != 0) != (operand != 0)));
    case bitwise_or:
      return old_bits | atomic.operand;
    case bitwise_and:
      return old_bits & atomic.operand;
    case bitwise_xor:
      return old_bits ^ atomic.operand;
    case read:
      return old_bits;
    case write:
      return atomic.operand;
    case swap_if_equal:
      return swap_if(compare == old);
    case swap_if_unequal:
      return swap_if(compare != old);
    case swap_if_at_most:
      return swap_if(compare <= old);
    case swap_if_less:
      return swap_if(compare < old);
    case swap_if_at_least:
      return swap_if(compare >= old);
    case swap_if_greater:
      return swap_if(compare > old);
    case masked_swap:
      return (atomic.operand & atomic.compare) | (old_bits & ~atomic.compare);
  }
  return old_bits;
}

/// The function for each code of `Atomic::Type`. Codes 8 and 9 name no type.
constexpr auto kResultOf = std::to_array<decltype(&result_of<float>)>(
    {result_of<std::int8_t>, result_of<std::uint8_t>, result_of<std::int16_t>, result_of<std::uint16_t>,
     result_of<std::int32_t>, result_of<std::uint32_t>, result_of<std::int64_t>, result_of<std::uint64_t>, nullptr,
     nullptr, result_of<float>, result_of<double>});

}  // namespace

Atomic Atomic::of_operands(bool is_compare_swap, const std::uint8_t* operands) {
  return of_rdma(is_compare_swap, boost::endian::load_little_u64(operands),
                 boost::endian::load_little_u64(operands + kWord_B));
}

void Atomic::apply(std::span<std::uint8_t> number) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, number.data(), size_B());
  bits = size_B() > 0 ? kResultOf.at(static_cast<std::size_t>(type))(*this, bits) : bits;
  std::memcpy(number.data(), &bits, size_B());
}

}  // namespace nicsim::sim
