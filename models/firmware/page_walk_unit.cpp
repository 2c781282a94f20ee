#include "models/firmware/page_walk_unit.h"

#include "proto/device/nic_registers.h"
#include "proto/device/translation_registers.h"

namespace nicsim::firmware {
namespace {

namespace tlb_reg = proto::translation_registers;
using proto::TableEntry;

enum Funct3 : std::uint8_t { kWalkBegin, kWalkLoad, kWalkFill };

constexpr std::uint64_t kNoMiss = 0xFFFF'FFFF;
constexpr unsigned kTopLevel = proto::kTableLevels - 1;

BusMaster::Access access_to(const sim::RegisterSpec& spec, std::optional<std::uint64_t> value = std::nullopt) {
  return {proto::nic_registers::kTlbRange.base + spec.offset, spec.size_B, value.has_value(), value.value_or(0)};
}

}  // namespace

bool PageWalkUnit::execute(unsigned funct3, std::uint32_t level, sim::Time at, const BusMaster::Reply& reply) {
  if (funct3 > kWalkFill || level > kTopLevel) {
    return false;
  }
  if (funct3 == kWalkBegin) {
    begin(at, reply);
  } else if (funct3 == kWalkLoad) {
    load(level, at, reply);
  } else {
    bus_.send(access_to(tlb_reg::kFill, entry_.answer_at(level)), at, reply);
  }
  return true;
}

unsigned PageWalkUnit::lowest_known_level() const {
  unsigned level = 0;
  while (level < kTopLevel && (!tables_.at(level) || tables_.at(level)->tag != page_ >> proto::bits_below(level + 1))) {
    ++level;
  }
  return level;
}

void PageWalkUnit::begin(sim::Time at, const BusMaster::Reply& reply) {
  bus_.send(access_to(tlb_reg::kMiss), at, [this, reply](std::optional<std::uint64_t> value, sim::Time answered_at) {
    const std::uint64_t miss = value.value_or(0);
    page_ = miss / sim::kPage_B * sim::kPage_B;
    if ((miss & tlb_reg::kMissValid) == 0) {
      reply(kNoMiss, answered_at);
    } else if ((miss & tlb_reg::kMissStale) == 0) {
      reply(lowest_known_level(), answered_at);
    } else {
      bus_.send(access_to(tlb_reg::kRoot), answered_at,
                [this, reply](std::optional<std::uint64_t> root, sim::Time then) {
                  tables_ = {};
                  tables_.back() = {0, {root.value_or(0)}};
                  reply(kTopLevel, then);
                });
    }
  });
}

// A level whose table is not known for this page gives an entry that is not present.
void PageWalkUnit::load(unsigned level, sim::Time at, const BusMaster::Reply& reply) {
  const std::optional<Table>& table = tables_.at(level);
  if (!table || table->tag != page_ >> proto::bits_below(level + 1)) {
    entry_ = {};
    reply(0, at);
    return;
  }
  dma_.read_entry(table->address + proto::entry_offset(page_, level), at, [this, level, reply](std::uint64_t bits) {
    entry_ = {bits};
    if (level > 0 && entry_.has(TableEntry::kPresent) && !entry_.has(TableEntry::kLargePage)) {
      tables_.at(level - 1) = {page_ >> proto::bits_below(level), {entry_.address()}};
    }
    reply(bits, scope_.now());
  });
}

}  // namespace nicsim::firmware
