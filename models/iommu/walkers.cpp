#include "models/iommu/walkers.h"

#include <boost/endian/conversion.hpp>

namespace nicsim::iommu {
namespace {

using proto::bits_below;
using proto::TableEntry;

constexpr unsigned kTopLevel = proto::kTableLevels - 1;

}  // namespace

Walkers::Walkers(const sim::Scope& scope, const TranslatorConfig& config, EntryReader read_entry)
    : read_entry_(std::move(read_entry)),
      walks_(config.walkers),
      walk_count_(scope.counter("walks", "walks", "Page walks, on demand and ahead")),
      read_count_(scope.counter("walk_reads", "reads", "Table entries read from memory")) {
  for (WalkerId id = 0; id < config.walkers; ++id) {
    free_.push_back(id);
  }
  for (unsigned level = 0; level < kTopLevel; ++level) {
    tables_.emplace_back(config.walk_cache_entries, config.walk_cache_entries);
  }
}

void Walkers::set_root(std::uint64_t root) {
  root_ = root;
  for (auto& cache : tables_) {
    cache.clear();
  }
}

WalkerId Walkers::start(std::uint64_t address, sim::Time at) {
  ++walk_count_;
  const WalkerId id = free_.back();
  free_.pop_back();
  busy_.push_back(id);
  Walk& walk = walks_[id];
  walk.address = address;
  for (walk.level = 0; walk.level < kTopLevel; ++walk.level) {
    if (const std::uint64_t* table = tables_[walk.level].find(address >> bits_below(walk.level + 1))) {
      read(id, *table, at);
      return id;
    }
  }
  read(id, root_, at);
  return id;
}

void Walkers::read(WalkerId id, std::uint64_t table, sim::Time at) {
  ++read_count_;
  Walk& walk = walks_[id];
  read_entry_(id, table + proto::entry_offset(walk.address, walk.level), walk.entry, at);
}

std::optional<Walkers::Result> Walkers::step(WalkerId id, bool is_readable, sim::Time at) {
  Walk& walk = walks_[id];
  const TableEntry entry{is_readable ? boost::endian::load_little_u64(walk.entry.data()) : 0};
  const bool is_present = entry.has(TableEntry::kPresent) && walk.address >> bits_below(proto::kTableLevels) == 0;
  if (is_present && walk.level > 0 && !entry.has(TableEntry::kLargePage)) {
    tables_[walk.level - 1].insert(walk.address >> bits_below(walk.level), entry.address());
    --walk.level;
    read(id, entry.address(), at);
    return std::nullopt;
  }
  std::erase(busy_, id);
  free_.push_back(id);
  if (!is_present) {
    return Result{walk.address, std::nullopt};
  }
  const unsigned bits = entry.has(TableEntry::kContiguous) ? proto::kContiguousPageBits : bits_below(walk.level);
  return Result{walk.address, Mapping{entry.address() >> bits << bits, bits, entry.has(TableEntry::kWritable)}};
}

}  // namespace nicsim::iommu
