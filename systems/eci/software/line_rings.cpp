#include "systems/eci/software/line_rings.h"

#include "systems/eci/formats/home_map.h"

namespace nicsim::eci {

using software::LineAccess;

PolledLines::PolledLines(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index,
                         const Allocate& allocate)
    : EntryRing(driver, entries, first_index, allocate) {
  for (std::uint32_t index = first_index; first_index != 0 && index != first_index + depth_; ++index) {
    std::array stale = {proto::owner_bit(index - depth_, depth_)};
    const sim::BusAddress owner = memory_.bus + (offset_of(index) + proto::kQueueEntry_B - 1);
    driver.machine.cpu.access_line(LineAccess::store, owner, stale);
    driver.machine.cpu.access_line(LineAccess::flush, owner, {});
  }
}

bool PolledLines::has_entry() {
  std::array<std::uint8_t, 1> owner{};
  driver_.machine.cpu.access_line(LineAccess::load, memory_.bus + (offset_of(consumed_) + proto::kQueueEntry_B - 1),
                                  owner);
  return owner[0] == proto::owner_bit(consumed_, depth_);
}

void PolledLines::await_entry(software::Cpu& cpu, std::string_view what) {
  cpu.poll_line(memory_.bus + offset_of(consumed_), [this] { return has_entry(); }, what, false);
}

proto::QueueEntry PolledLines::read_entry() {
  software::Cpu& cpu = driver_.machine.cpu;
  proto::QueueEntry entry{};
  cpu.access_line(LineAccess::load, memory_.bus + offset_of(consumed_), entry);
  // A line that is used up is given back, or it would keep its way in the directory and slow the next lap's write.
  if (offset_of(consumed_ + 1) % proto::eci::kLine_B == 0) {
    cpu.access_line(LineAccess::flush, memory_.bus + offset_of(consumed_), {});
  }
  return entry;
}

sim::BusAddress HeldLines::line(bool waits) const {
  const proto::eci::HeldRead read{memory_.bus.value - proto::eci::kHeldEntries.base + offset_of(consumed_),
                                  proto::owner_bit(consumed_, depth_), waits};
  return {proto::eci::kHeldLines.base + read.line_offset_B()};
}

// The directory never hears of the NIC's write, so no copy may stay in the cache.
bool HeldLines::fetch(bool waits) {
  if (!has_fetched_) {
    driver_.machine.cpu.access_line(LineAccess::load, line(waits), entry_);
    driver_.machine.cpu.access_line(LineAccess::flush, line(waits), {});
    has_fetched_ = entry_.back() == proto::owner_bit(consumed_, depth_);
  }
  return has_fetched_;
}

void HeldLines::await_entry(software::Cpu& cpu, std::string_view what) {
  cpu.poll_line(line(true), [this] { return fetch(true); }, what, true);
}

proto::QueueEntry HeldLines::read_entry() {
  has_fetched_ = false;
  return entry_;
}

}  // namespace nicsim::eci
