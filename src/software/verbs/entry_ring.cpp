#include "software/verbs/entry_ring.h"

#include <bit>

namespace nicsim::verbs {

namespace reg = proto::nic_registers;

// The NIC hears of consumed entries only every quarter of the ring, so the ring is twice the size asked for.
EntryRing::EntryRing(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index,
                     const Allocate& allocate)
    : driver_(driver),
      depth_(std::bit_ceil(2 * std::max(entries, 2U))),
      memory_(allocate(std::uint64_t{depth_} * proto::kQueueEntry_B)),
      consumed_(first_index),
      number_{driver.command(reg::CreateCq{memory_.bus, depth_, first_index})} {}

EntryRing::EntryRing(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index)
    : EntryRing(driver, entries, first_index, std::bind_front(&software::Driver::allocate_dma, &driver)) {
  // Zeroed memory is right for a first lap. Entries that will next be written with a 0 must not hold one.
  for (std::uint32_t index = first_index; first_index != 0 && index != first_index + depth_; ++index) {
    const std::array stale = {proto::owner_bit(index - depth_, depth_)};
    driver.machine.host_memory.write(memory_.location + (offset_of(index) + proto::kQueueEntry_B - 1), stale);
  }
}

bool EntryRing::has_entry() {
  const sim::PhysicalAddress owner{next_entry().base + proto::kQueueEntry_B - 1};
  return software::read_value<std::uint8_t>(driver_.machine.host_memory, owner) == proto::owner_bit(consumed_, depth_);
}

proto::QueueEntry EntryRing::take_entry() {
  const proto::QueueEntry entry = read_entry();
  if (++consumed_ - reported_ >= depth_ / 4) {
    ring(reg::kCqDoorbell);
  }
  return entry;
}

}  // namespace nicsim::verbs
