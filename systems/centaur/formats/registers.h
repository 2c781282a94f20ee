#pragma once

#include <array>

#include "sim/address.h"
#include "sim/register_spec.h"
#include "sim/units.h"

// Centaur's registers, and what it keeps in the shared space. All addresses there are offsets into that space.

namespace nicsim::proto::centaur {

using sim::RegisterSpec;

inline constexpr sim::AddressRange kRange{0x8'0000, 0x1000};
inline constexpr unsigned kMostSlots = 4;
inline constexpr std::uint64_t kSharedPage_B = 2 * sim::kMiB;
inline constexpr std::uint64_t kSharedPages = 2048;

/// One end's count of entries or bytes. It has a line to itself, and one writer.
struct Index {
  enum class State : std::uint64_t { open, closed, failed };

  std::uint64_t count = 0;
  State state = State::open;

  friend bool operator==(const Index&, const Index&) = default;
};

/// A job queue, or a pipeline's ring of bytes.
struct Ring {
  std::uint64_t address = 0;

  [[nodiscard]] constexpr sim::VirtualAddress producer() const { return {address}; }
  /// No cache has lines long enough to hold both indices.
  [[nodiscard]] constexpr sim::VirtualAddress consumer() const { return {address + 128}; }
  [[nodiscard]] constexpr sim::VirtualAddress data() const { return {address + sim::kPage_B}; }
};

struct StreamEnd {
  /// `fifo` leads to the next slot, or comes from the one before.
  enum class Kind : std::uint32_t { buffer, ring, fifo };

  std::uint64_t address = 0;
  /// The length of the buffer, or of the ring's data: a power of two from 8 KiB on.
  std::uint32_t length_B = 0;
  Kind kind = Kind::buffer;
};

inline constexpr std::uint32_t kAnySlot = ~0U;

struct JobEntry {
  std::array<std::uint64_t, 8> arguments{};
  StreamEnd source{}, destination{};
  std::uint64_t status_address = 0;
  std::uint32_t slot = kAnySlot;
  std::array<std::uint32_t, 5> reserved{};
};
static_assert(sizeof(JobEntry) == 128);

inline constexpr std::uint32_t kQueueEntries = 128;
inline constexpr std::uint64_t kQueue_B = sim::kPage_B + (kQueueEntries * sizeof(JobEntry));
/// The space begins with the queues. An operator's queue has the number of its first slot.
constexpr Ring queue_of(unsigned first_slot) { return {first_slot * kQueue_B}; }

struct StatusLine {
  enum class State : std::uint8_t { idle, scheduled, running, done };

  std::uint64_t value = 0;
  /// The bytes of output that went to a buffer.
  std::uint32_t output_B = 0;
  std::uint16_t status = 0;
  std::uint8_t slot = 0;
  State state = State::idle;
};

inline constexpr RegisterSpec kEnable{"ENABLE", 0x00,
                                      "[0] enable: it polls the queues. 0 drops the FThreads and the pages"};
inline constexpr RegisterSpec kAddPage{"ADD_PAGE", 0x08, "The bus address of the space's next 2 MiB", 8};
inline constexpr RegisterSpec kDataRead{"DATA_READ", 0x10, "Bytes that the slots have read", 8};
inline constexpr RegisterSpec kDataWritten{"DATA_WRITTEN", 0x18, "Bytes that the slots have written", 8};
inline constexpr RegisterSpec kControlLines{"CONTROL_LINES", 0x20, "Accesses to queues, indices and status lines", 8};
inline constexpr RegisterSpec kStuck{"STUCK", 0x28,
                                     "[0] stuck: only polls move, and one since the last write here found nothing new"};

}  // namespace nicsim::proto::centaur
