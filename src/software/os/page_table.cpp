#include "software/os/page_table.h"

#include <bit>

#include "proto/device/descriptors.h"
#include "software/os/buffer.h"

namespace nicsim::software {

using proto::TableEntry;

PageTable::Table PageTable::table_for(std::uint64_t address, unsigned level) {
  Table table = root_;
  for (unsigned above = proto::kTableLevels - 1; above > level; --above) {
    const std::uint64_t key = key_of(address, above);
    auto found = tables_.find(key);
    if (found == tables_.end()) {
      found = tables_.emplace(key, allocate_()).first;
      memory_.write(table.location + proto::entry_offset(address, above),
                    proto::bytes_of(found->second.pointer | kReadWrite));
    }
    table = found->second;
  }
  return table;
}

std::uint64_t PageTable::walk(std::uint64_t address) const {
  const Table* table = &root_;
  unsigned level = proto::kTableLevels - 1;
  for (; level > 0; --level) {
    const auto below = tables_.find(key_of(address, level));
    if (below == tables_.end()) {
      break;
    }
    table = &below->second;
  }
  const auto entry = read_value<std::uint64_t>(memory_, table->location + proto::entry_offset(address, level));
  return TableEntry{address >> proto::bits_below(proto::kTableLevels) == 0 ? entry : 0}.answer_at(level);
}

void PageTable::map(std::uint64_t from, std::uint64_t to, std::uint64_t page_B, std::uint64_t flags) {
  const auto bits = static_cast<unsigned>(std::countr_zero(page_B));
  const unsigned level = (bits - sim::kPageBits) / proto::kTableIndexBits;
  flags |= level > 0 ? TableEntry::kLargePage : bits == proto::kContiguousPageBits ? TableEntry::kContiguous : 0;
  const Table table = table_for(from, level);
  for (std::uint64_t offset_B = 0; offset_B < page_B; offset_B += std::uint64_t{1} << proto::bits_below(level)) {
    memory_.write(table.location + proto::entry_offset(from + offset_B, level),
                  proto::bytes_of((to + offset_B) | flags));
  }
}

}  // namespace nicsim::software
