#pragma once

#include "software/exec/guest_memory.h"
#include "software/guest/calls.h"

namespace nicsim::exec {

/// Bits of rflags.
inline constexpr std::uint64_t kCarry = 1U << 0U, kZero = 1U << 6U, kSign = 1U << 7U, kOverflow = 1U << 11U;

/// What a thread's registers and memory would become. Stores stay here, and never reach the guest.
struct X86State {
  static constexpr std::uint64_t kKnownFlags = kCarry | kZero | kSign | kOverflow;
  static constexpr unsigned kFlagsPlace = 16;

  /// Eight aligned bytes. The masks have all bits of a byte set, or none.
  struct Word {
    std::uint64_t value = 0, original = 0;
    std::uint64_t used = 0, drifting = 0;
    /// The bytes that atomics and that plain stores have written, and what they wrote.
    std::uint64_t atomic = 0, plain = 0, least_atomic_value = ~0ULL, plain_value = 0;
  };

  guest::Registers registers;
  boost::unordered_flat_map<std::uint64_t, Word> words{};
  /// A bit for each register, and one for the flags. A drifting value differs from one lap of a loop to the
  /// next, and so does whatever is computed from it.
  std::uint32_t drifting = 0;
  bool has_reached_system_call = false;
};

/// Carries out the next instruction. Returns false, and leaves the state useless, unless it is one of the
/// integer instructions that waiting loops are made of, and neither its address nor its branch drifts.
bool step(X86State& state, Snapshot& memory);

/// As `ret` does.
bool leave_function(X86State& state, Snapshot& memory);

}  // namespace nicsim::exec
