#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <tlm>

#include "sim/address.h"
#include "sim/atomic.h"
#include "sim/calendar.h"
#include "sim/ring.h"
#include "sim/timetable.h"

namespace nicsim::sim {

/// Sees, untimed, what devices do to the pages that it was attached to. Offsets count as `Storage::observe` set them.
class StorageObserver {
 public:
  virtual ~StorageObserver() = default;
  /// A device is about to read `bytes`, which the observer may still change. `label` is from its Trace.
  virtual void before_read(std::uint64_t offset_B, std::span<std::uint8_t> bytes, std::uint32_t label) = 0;
  /// The last of `bytes` landed at `at`.
  virtual void after_write(std::uint64_t offset_B, std::span<const std::uint8_t> bytes, Time at) = 0;
  /// An atomic is about to act on `bytes`, or has just done so.
  virtual void before_atomic(std::uint64_t /*offset_B*/, std::span<std::uint8_t> /*bytes*/) {}
  virtual void after_atomic(std::uint64_t /*offset_B*/, std::span<const std::uint8_t> /*bytes*/) {}
};

/// The bytes of a sparse memory, apart from its timing. Devices book their accesses ahead; each takes
/// effect at its own time as far as anyone can tell, because every look at the bytes first carries out
/// the accesses that are due. Bytes that were never written are zero.
class Storage {
 public:
  explicit Storage(Calendar& calendar) : calendar_(calendar) {}

  // Immediate access, for processors and debuggers.
  void read(PhysicalAddress address, std::span<std::uint8_t> into);
  void write(PhysicalAddress address, std::span<const std::uint8_t> from);
  /// The debug transport of a memory that has `range`.
  unsigned debug(const tlm::tlm_generic_payload& payload, AddressRange range);
  /// Writes `fill_pattern` to a whole 4 KiB page. An untouched page takes no memory for it.
  void write_pattern(PhysicalAddress page, std::uint64_t salt);
  /// Writes zeros to a whole 4 KiB page, and gives up its memory.
  void clear(PhysicalAddress page);

  /// This many pattern pages, in all memories together, get their bytes when they are read. The others are computed at
  /// each read, which takes no longer than fetching bytes that have left the real processor's caches.
  static constexpr std::size_t kMostPatternsKept = 1024;

  /// A processor's copy of received data to its place, which observers see as they see a device's write.
  void deliver(PhysicalAddress address, std::span<const std::uint8_t> from);

  enum class Kind : std::uint8_t { read, write, atomic };

  /// A train of a device's accesses, each to an equal part of `data`.
  struct Access {
    /// When each access takes effect.
    Timetable times;
    /// The slack: how long after that time the simulator may put off copying the bytes, to copy more at once.
    Time slack{};
    PhysicalAddress address;
    std::span<std::uint8_t> data;
    /// Keeps the data of a write alive.
    BufferRef owner;
    Atomic atomic{};
    std::uint32_t label = 0;
    Kind kind = Kind::read;
  };

  /// Enters accesses that will take effect later. They must be booked in order of time.
  void book(Access&& access);

  /// Carries out the booked accesses that are due.
  void settle();
  [[nodiscard]] bool has_bookings() const { return !booked_.empty(); }

  /// Notifies `event` when the next device write to `range` lands.
  void watch(AddressRange range, sc_core::sc_event& event);
  /// Notifies `event` when the next device write to any page with an observer lands.
  void watch_observed(sc_core::sc_event& event) { watch({}, event); }
  void unwatch(const sc_core::sc_event& event) {
    std::erase_if(watches_, [&](const Watch& watch) { return watch.event == &event; });
  }

  /// If this is set, another model owns the bytes, and this says where it keeps a 4 KiB page, as TLM's DMI does.
  std::function<std::uint8_t*(PhysicalAddress)> locate_page;

  /// Puts pages that nobody has touched yet into `bytes`, which the caller keeps alive and must `settle` for.
  void lend(PhysicalAddress first_page, std::span<std::uint8_t> bytes);

  // If these are set, they hear of every immediate read and of every device write, with its label.
  std::function<void(AddressRange)> on_read;
  std::function<void(AddressRange, std::uint32_t)> on_device_write;

  /// Attaches `observer`, or none, to the 4 KiB page at `page`, which it knows as `offset_B`.
  void observe(PhysicalAddress page, StorageObserver* observer, std::uint64_t offset_B) {
    Page& entry = page_at(page);
    entry.observer = observer;
    entry.observer_offset_B = offset_B;
  }

 private:
  struct Page {
    std::uint8_t* bytes = nullptr;
    std::unique_ptr<std::array<std::uint8_t, kPage_B>> own;
    StorageObserver* observer = nullptr;
    std::uint64_t observer_offset_B = 0;
    /// While the page has no bytes: the salt of the pattern that stands for them.
    std::optional<std::uint64_t> salt;
  };

  struct Watch {
    AddressRange range;
    sc_core::sc_event* event;
  };

  Page& page_at(PhysicalAddress address);
  Page& add_page(PhysicalAddress address);
  void give_bytes(Page& page, PhysicalAddress address) const;
  std::span<std::uint8_t> bytes_of(Page& page, PhysicalAddress address, std::size_t length_B) const;
  void prefetch(const Access& access);
  void carry_out_first();
  void copy_out(Page& page, PhysicalAddress address, std::span<std::uint8_t> into) const;
  void carry_out(const Access& access, std::size_t length_B, Time last);
  bool notify_if_watched(const Access& access, const Watch& watch);
  void run();

  static inline std::size_t patterns_kept_ = 0;

  Calendar& calendar_;
  boost::unordered_flat_map<std::uint64_t, Page> pages_;
  Ring<Access> booked_;
  std::vector<Watch> watches_;
  Process process_{calendar_, [this] { run(); }};
};

inline void Storage::book(Access&& access) {
  ensure(access.times.front() > calendar_.now() && access.slack > Time{}, "a memory access was booked too late");
  for (const Watch& watch : watches_) {
    notify_if_watched(access, watch);
  }
  if (access.data.size() > kCacheLine_B) {
    prefetch(access);
  }
  access.slack = calendar_.shortcuts() ? access.slack - kInstant : Time{};
  process_.wake_at(access.times.front() + access.slack);
  if (!booked_.empty() && booked_.back().times.rejoin(access.times)) {
    std::span<std::uint8_t>& data = booked_.back().data;
    data = {data.data(), data.size() + access.data.size()};
  } else {
    booked_.push(std::move(access));
  }
}

}  // namespace nicsim::sim
