#include "sim/storage.h"

#include <algorithm>

#include "sim/pattern.h"
#include "sim/spans.h"

namespace nicsim::sim {

Storage::Page& Storage::page_at(PhysicalAddress address) {
  const auto known = pages_.find(address.value >> kPageBits);
  return known != pages_.end() ? known->second : add_page(address);
}

[[gnu::noinline]] Storage::Page& Storage::add_page(PhysicalAddress address) {
  return pages_[address.value >> kPageBits];
}

[[gnu::noinline]] void Storage::give_bytes(Page& page, PhysicalAddress address) const {
  page.own = locate_page ? nullptr : std::make_unique<std::array<std::uint8_t, kPage_B>>();
  page.bytes = locate_page ? locate_page({address.value / kPage_B * kPage_B}) : page.own->data();
  if (const std::optional salt = std::exchange(page.salt, std::nullopt)) {
    fill_pattern(*salt, 0, {page.bytes, kPage_B});
    ++patterns_kept_;
  }
}

std::span<std::uint8_t> Storage::bytes_of(Page& page, PhysicalAddress address, std::size_t length_B) const {
  if (page.bytes == nullptr) [[unlikely]] {
    give_bytes(page, address);
  }
  return {page.bytes + (address.value % kPage_B), length_B};
}

void Storage::copy_out(Page& page, PhysicalAddress address, std::span<std::uint8_t> into) const {
  if (page.salt && patterns_kept_ >= kMostPatternsKept) [[unlikely]] {
    fill_pattern(*page.salt, address.value % kPage_B, into);
  } else {
    std::ranges::copy(bytes_of(page, address, into.size()), into.begin());
  }
}

void Storage::read(PhysicalAddress address, std::span<std::uint8_t> into) {
  settle();
  if (on_read) {
    on_read({address.value, into.size()});
  }
  for_each_piece(address.value, into.size(), kPage_B, [&](std::size_t offset_B, std::size_t length_B) {
    const PhysicalAddress at = address + offset_B;
    copy_out(page_at(at), at, into.subspan(offset_B, length_B));
  });
}

void Storage::write(PhysicalAddress address, std::span<const std::uint8_t> from) {
  settle();
  for_each_piece(address.value, from.size(), kPage_B, [&](std::size_t offset_B, std::size_t length_B) {
    const PhysicalAddress at = address + offset_B;
    std::ranges::copy(from.subspan(offset_B, length_B), bytes_of(page_at(at), at, length_B).begin());
  });
}

unsigned Storage::debug(const tlm::tlm_generic_payload& payload, AddressRange range) {
  const std::span data(payload.get_data_ptr(), payload.get_data_length());
  if (!range.contains(payload.get_address(), data.size())) {
    return 0;
  }
  if (payload.is_read()) {
    read({payload.get_address()}, data);
  } else if (payload.is_write()) {
    write({payload.get_address()}, data);
  }
  return payload.get_data_length();
}

void Storage::write_pattern(PhysicalAddress page, std::uint64_t salt) {
  settle();
  if (Page& entry = page_at(page); entry.bytes == nullptr && !locate_page && calendar_.shortcuts()) {
    entry.salt = salt;
  } else {
    fill_pattern(salt, 0, bytes_of(entry, page, kPage_B));
  }
}

void Storage::clear(PhysicalAddress page) {
  settle();
  if (Page& entry = page_at(page); entry.own) {
    entry.own.reset();
    entry.bytes = nullptr;
  } else {
    std::ranges::fill(bytes_of(entry, page, kPage_B), 0);
  }
}

void Storage::deliver(PhysicalAddress address, std::span<const std::uint8_t> from) {
  settle();
  Access access;
  access.address = address;
  access.data = {const_cast<std::uint8_t*>(from.data()), from.size()};
  access.kind = Kind::write;
  access.label = stamp(calendar_.now());
  carry_out(access, from.size(), calendar_.now());
}

void Storage::lend(PhysicalAddress first_page, std::span<std::uint8_t> bytes) {
  for (std::size_t offset_B = 0; offset_B < bytes.size(); offset_B += kPage_B) {
    page_at(first_page + offset_B).bytes = &bytes[offset_B];
  }
}

[[gnu::noinline]] bool Storage::notify_if_watched(const Access& access, const Watch& watch) {
  const bool is_watched = access.kind != Kind::read &&
                          (watch.range.size_B == 0 ? page_at(access.address).observer != nullptr
                                                   : watch.range.overlaps(access.address.value, access.data.size()));
  if (is_watched) {
    const std::uint64_t before_B = std::max(watch.range.base, access.address.value) - access.address.value;
    calendar_.notify(*watch.event,
                     access.times[static_cast<std::uint32_t>(before_B * access.times.size() / access.data.size())]);
  }
  return is_watched;
}

// The real processor's prefetcher finds the rest of a long copy, but starts too late for a short one.
[[gnu::noinline]] void Storage::prefetch(const Access& access) {
  if (const std::uint8_t* page = page_at(access.address).bytes) {
    const std::size_t first_B = access.address.value % kPage_B;
    const std::size_t end_B = std::min<std::size_t>(first_B + std::min(access.data.size(), kKiB), kPage_B);
    for (std::size_t at_B = first_B; at_B < end_B; at_B += kCacheLine_B) {
      __builtin_prefetch(page + at_B);
    }
  }
}

[[gnu::flatten, gnu::noinline]] void Storage::carry_out(const Access& access, std::size_t length_B, Time last) {
  const std::span data(access.data.data(), length_B);
  if (on_device_write && access.kind == Kind::write) {
    on_device_write({access.address.value, length_B}, access.label);
  }
  for_each_piece(access.address.value, length_B, kPage_B, [&](std::size_t offset_B, std::size_t piece_B) {
    const PhysicalAddress at = access.address + offset_B;
    Page& page = page_at(at);
    const std::uint64_t observed_B = page.observer_offset_B + (at.value % kPage_B);
    if (access.kind == Kind::read) {
      if (page.observer != nullptr) {
        page.observer->before_read(observed_B, bytes_of(page, at, piece_B), access.label);
      }
      copy_out(page, at, data.subspan(offset_B, piece_B));
      return;
    }
    const std::span stored = bytes_of(page, at, piece_B);
    if (access.kind == Kind::atomic) {
      if (page.observer != nullptr) {
        page.observer->before_atomic(observed_B, stored);
      }
      std::ranges::copy(stored, data.begin());
      access.atomic.apply(stored);
      if (page.observer != nullptr) {
        page.observer->after_atomic(observed_B, stored);
      }
    } else {
      std::ranges::copy(data.subspan(offset_B, piece_B), stored.begin());
      if (page.observer != nullptr) {
        page.observer->after_write(observed_B, stored, last);
      }
    }
  });
}

void Storage::carry_out_first() {
  const Access& access = booked_.front();
  carry_out(access, access.data.size(), access.times.back());
  booked_.drop_front();
}

void Storage::settle() {
  const Time now = calendar_.now();
  while (!booked_.empty() && booked_.front().times.front() <= now) {
    Access& access = booked_.front();
    const std::uint32_t due = access.times.count_until(now);
    if (due == access.times.size()) {
      carry_out_first();
    } else {
      const std::size_t due_B = access.data.size() / access.times.size() * due;
      carry_out(access, due_B, access.times[due - 1]);
      access.times.drop_front(due);
      access.address = access.address + due_B;
      access.data = access.data.subspan(due_B);
    }
  }
}

// A train that has only partly taken effect is left alone while its slack lasts, so that it is copied in one piece.
void Storage::run() {
  const Time now = calendar_.now();
  while (!booked_.empty() && booked_.front().times.back() <= now) {
    carry_out_first();
  }
  if (!booked_.empty() && booked_.front().times.front() + booked_.front().slack <= now) {
    settle();
  }
  Time deadline = kNever;
  for (const Access* access = booked_.begin(); access != booked_.end() && access->times.front() < deadline; ++access) {
    deadline = std::min(deadline, access->times.front() + access->slack);
  }
  process_.wake_at(deadline);
}

void Storage::watch(AddressRange range, sc_core::sc_event& event) {
  settle();
  watches_.push_back({range, &event});
  for (std::size_t i = 0; i < booked_.size() && !notify_if_watched(booked_[i], watches_.back()); ++i) {
  }
}

}  // namespace nicsim::sim
