#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <functional>

#include "proto/device/page_table.h"
#include "sim/storage.h"

namespace nicsim::software {

/// Builds a page table in host memory, in the format of proto/device/page_table.h.
class PageTable {
 public:
  struct Table {
    sim::PhysicalAddress location;
    /// The address by which the walker reaches it.
    std::uint64_t pointer = 0;
  };

  /// `allocate` gives a zeroed page for one table.
  PageTable(sim::Storage& memory, std::function<Table()> allocate) : memory_(memory), allocate_(std::move(allocate)) {}

  [[nodiscard]] std::uint64_t root() const { return root_.pointer; }

  static constexpr std::uint64_t kReadWrite = proto::TableEntry::kPresent | proto::TableEntry::kWritable;

  /// Sets the entry of one page of 4 KiB, 64 KiB, 2 MiB or 1 GiB. With no flags, that unmaps it.
  void map(std::uint64_t from, std::uint64_t to, std::uint64_t page_B, std::uint64_t flags = kReadWrite);

  /// The entry that decides over `address`, with the log of its page size as the NIC takes it.
  [[nodiscard]] std::uint64_t walk(std::uint64_t address) const;

 private:
  /// The key in `tables_` of the table that an entry of this level points to.
  static std::uint64_t key_of(std::uint64_t address, unsigned level) {
    return address >> proto::bits_below(level) << 2U | level;
  }
  Table table_for(std::uint64_t address, unsigned level);

  sim::Storage& memory_;
  std::function<Table()> allocate_;
  Table root_ = allocate_();
  boost::unordered_flat_map<std::uint64_t, Table> tables_;
};

}  // namespace nicsim::software
