#pragma once

#include <cstdint>
#include <vector>

#include "proto/wire/bytes.h"
#include "sim/storage.h"

namespace nicsim::software {

/// Only some NICs have memory on their card; see `NicInfo::card_memory`.
enum class MemoryKind : std::uint8_t { host, gpu, card };

/// Reads a value that lies in simulated memory. It takes no simulated time.
template <class Layout>
Layout read_value(sim::Storage& memory, sim::PhysicalAddress place) {
  Layout value{};
  memory.read(place, {reinterpret_cast<std::uint8_t*>(&value), sizeof value});
  return value;
}

/// A program's memory: whole pages, contiguous in its address space and scattered in the machine's.
/// Reading and writing it takes no simulated time.
struct Buffer {
  sim::VirtualAddress address;
  std::uint64_t size_B = 0;
  MemoryKind kind = MemoryKind::host;
  sim::Storage* storage = nullptr;
  std::uint64_t page_B = 0;
  /// Which GPU it is on, if it is on one.
  unsigned gpu = 0;
  std::vector<sim::PhysicalAddress> pages{};
  /// Whose card memory it is in, if it is in any.
  unsigned nic = 0;

  /// The addresses of its whole pages in the program.
  [[nodiscard]] sim::AddressRange page_range() const { return {address.value, pages.size() * page_B}; }
  [[nodiscard]] sim::PhysicalAddress locate(std::uint64_t offset_B) const {
    return pages[offset_B / page_B] + (offset_B % page_B);
  }

  void read(std::uint64_t offset_B, proto::Bytes into) const;
  void write(std::uint64_t offset_B, proto::ConstBytes from) const;
  /// Writes what `sim::fill_pattern` has at these offsets, which costs less than its bytes.
  void write_pattern(std::uint64_t offset_B, std::size_t length_B, std::uint64_t salt) const;
  /// Writes zeros.
  void clear(std::uint64_t offset_B, std::size_t length_B) const;
  /// A write that ends a message's way, as a copy from a bounce buffer does.
  void deliver(std::uint64_t offset_B, proto::ConstBytes from) const;
};

}  // namespace nicsim::software
