#include "sim/storage.h"

#include <algorithm>

namespace nicsim::sim {

Storage::Page& Storage::page_at(PhysicalAddress address) { return pages_[address.value >> kPageBits]; }

std::span<std::uint8_t> Storage::bytes_of(Page& page, PhysicalAddress address, std::size_t length_B) {
  if (!page.bytes) {
    page.bytes = std::make_unique<std::array<std::uint8_t, kPage_B>>();
  }
  return std::span(*page.bytes).subspan(address.value % kPage_B, length_B);
}

void Storage::read(PhysicalAddress address, std::span<std::uint8_t> into) {
  settle();
  for_each_piece(address.value, into.size(), kPage_B, [&](std::size_t offset_B, std::size_t length_B) {
    const PhysicalAddress at = address + offset_B;
    std::ranges::copy(bytes_of(page_at(at), at, length_B), into.subspan(offset_B).begin());
  });
}

void Storage::write(PhysicalAddress address, std::span<const std::uint8_t> from) {
  settle();
  for_each_piece(address.value, from.size(), kPage_B, [&](std::size_t offset_B, std::size_t length_B) {
    const PhysicalAddress at = address + offset_B;
    std::ranges::copy(from.subspan(offset_B, length_B), bytes_of(page_at(at), at, length_B).begin());
  });
}

void Storage::book(Access&& access) {
  ensure(access.at > calendar_.now() && access.deadline > access.at, "a memory access was booked too late");
  if (access.kind != Kind::read && watched_.overlaps(access.address.value, access.data.size())) {
    watcher_->notify(delay_until(access.at));
  }
  access.deadline = calendar_.shortcuts() ? access.deadline - kInstant : access.at;
  process_.wake_at(access.deadline);
  booked_.push(std::move(access));
}

void Storage::carry_out(const Access& access, std::size_t length_B) {
  const std::span data(access.data.data(), length_B);
  for_each_piece(access.address.value, length_B, kPage_B, [&](std::size_t offset_B, std::size_t piece_B) {
    const PhysicalAddress at = access.address + offset_B;
    Page& page = page_at(at);
    const std::span stored = bytes_of(page, at, piece_B);
    const std::uint64_t observed_B = page.observer_offset_B + (at.value % kPage_B);
    if (access.kind == Kind::atomic) {
      std::ranges::copy(stored, data.begin());
      access.atomic.apply(stored);
    } else if (access.kind == Kind::write) {
      std::ranges::copy(data.subspan(offset_B, piece_B), stored.begin());
      if (page.observer != nullptr) {
        page.observer->after_write(observed_B, stored);
      }
    } else {
      if (page.observer != nullptr) {
        page.observer->before_read(observed_B, stored, access.label);
      }
      std::ranges::copy(stored, data.subspan(offset_B).begin());
    }
  });
}

void Storage::settle() {
  const Time now = calendar_.now();
  while (!booked_.empty() && booked_.front().at <= now) {
    const Access first = booked_.pop();
    // Due accesses that continue one another in the same buffer need one copy.
    std::size_t length_B = first.data.size();
    while (!booked_.empty()) {
      const Access& next = booked_.front();
      if (next.at > now || next.kind != first.kind || next.kind == Kind::atomic || next.label != first.label ||
          next.address != first.address + length_B || next.data.data() != first.data.data() + length_B ||
          next.owner != first.owner) {
        break;
      }
      length_B += booked_.pop().data.size();
    }
    carry_out(first, length_B);
  }
}

void Storage::run() {
  settle();
  Time deadline = kNever;
  for (std::size_t i = 0; i < booked_.size() && booked_[i].at < deadline; ++i) {
    deadline = std::min(deadline, booked_[i].deadline);
  }
  process_.wake_at(deadline);
}

void Storage::watch(AddressRange range, sc_core::sc_event& event) {
  settle();
  watched_ = range;
  watcher_ = &event;
  for (std::size_t i = 0; i < booked_.size(); ++i) {
    if (const Access& access = booked_[i];
        access.kind != Kind::read && range.overlaps(access.address.value, access.data.size())) {
      event.notify(delay_until(access.at));
      return;
    }
  }
}

void Storage::observe(PhysicalAddress page, StorageObserver* observer, std::uint64_t offset_B) {
  settle();
  Page& entry = page_at(page);
  entry.observer = observer;
  entry.observer_offset_B = offset_B;
}

}  // namespace nicsim::sim
