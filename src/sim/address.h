#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

namespace nicsim::sim {

/// An address of one kind. Each kind is a type of its own, so that the compiler refuses to mix them.
template <class Space>
struct Address {
  std::uint64_t value = 0;

  friend constexpr auto operator<=>(Address, Address) = default;
  friend constexpr Address operator+(Address a, std::uint64_t offset_B) { return {a.value + offset_B}; }
  friend constexpr std::uint64_t operator-(Address a, Address b) { return a.value - b.value; }
};

/// An address as a program sees it. The NIC's TLB turns it into a bus address.
using VirtualAddress = Address<struct VirtualSpace>;
/// What a device puts on the bus: an I/O virtual address where the IOMMU is on, or a place in a BAR.
using BusAddress = Address<struct BusSpace>;
/// A place in one memory.
using PhysicalAddress = Address<struct PhysicalSpace>;

/// The smallest page, and the boundary that no bus request crosses.
inline constexpr std::uint32_t kPage_B = 4096;
inline constexpr unsigned kPageBits = 12;
inline constexpr std::uint32_t kCacheLine_B = 64;

/// How much of [address, address + length) lies before the next multiple of `boundary_B`, a power of two.
template <class Length>
constexpr Length length_to_boundary(std::uint64_t address, Length length_B, std::uint64_t boundary_B) {
  return static_cast<Length>(std::min<std::uint64_t>(length_B, boundary_B - (address & (boundary_B - 1))));
}

/// Calls `visit(offset, length)` for each piece of a range that is cut at multiples of `boundary_B`.
template <class Length, class Visitor>
constexpr void for_each_piece(std::uint64_t address, Length length_B, std::uint64_t boundary_B, const Visitor& visit) {
  for (Length offset_B = 0; offset_B < length_B;) {
    const auto piece_B = length_to_boundary<Length>(address + offset_B, length_B - offset_B, boundary_B);
    visit(offset_B, piece_B);
    offset_B += piece_B;
  }
}

struct AddressRange {
  std::uint64_t base = 0;
  std::uint64_t size_B = 0;

  [[nodiscard]] constexpr bool contains(std::uint64_t address) const { return address - base < size_B; }
  [[nodiscard]] constexpr bool contains(std::uint64_t address, std::uint64_t length_B) const {
    return address >= base && length_B <= size_B && address - base <= size_B - length_B;
  }
  [[nodiscard]] constexpr bool overlaps(std::uint64_t address, std::uint64_t length_B) const {
    return address < base + size_B && base < address + length_B;
  }
};

}  // namespace nicsim::sim
