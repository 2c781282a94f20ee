#pragma once

#include <cstdint>

namespace nicsim::proto {

/// A number that wraps. One is before another if it is less than half the circle behind it.
template <unsigned Bits, class Tag>
class Sequence {
 public:
  static constexpr std::uint32_t kMask = ~0U >> (32 - Bits);
  static constexpr std::uint32_t kHalfCircle = 1U << (Bits - 1);

  constexpr Sequence() = default;
  explicit constexpr Sequence(std::uint32_t value) : value_(value & kMask) {}

  [[nodiscard]] constexpr std::uint32_t value() const { return value_; }
  /// How far this is ahead of `earlier`, going forward.
  [[nodiscard]] constexpr std::uint32_t since(Sequence earlier) const { return (value_ - earlier.value_) & kMask; }

  constexpr Sequence& operator++() { return *this = *this + 1; }
  friend constexpr Sequence operator+(Sequence a, std::uint32_t n) { return Sequence(a.value_ + n); }
  friend constexpr Sequence operator-(Sequence a, std::uint32_t n) { return Sequence(a.value_ - n); }
  friend constexpr bool operator==(Sequence, Sequence) = default;
  friend constexpr bool operator<(Sequence a, Sequence b) { return a.since(b) >= kHalfCircle; }
  friend constexpr bool operator>(Sequence a, Sequence b) { return b < a; }
  friend constexpr bool operator<=(Sequence a, Sequence b) { return !(b < a); }
  friend constexpr bool operator>=(Sequence a, Sequence b) { return !(a < b); }

 private:
  std::uint32_t value_ = 0;
};

using Psn = Sequence<24, struct PacketSequence>;
using Msn = Sequence<24, struct MessageSequence>;

enum class QpNumber : std::uint32_t {};
/// The QP that connection managers talk to.
inline constexpr QpNumber kManagementQp{1};
/// An L_Key or R_Key.
enum class Key : std::uint32_t {};

constexpr std::uint32_t number(QpNumber qp) { return static_cast<std::uint32_t>(qp); }
constexpr std::uint32_t number(Key key) { return static_cast<std::uint32_t>(key); }

}  // namespace nicsim::proto
