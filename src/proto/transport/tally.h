#pragma once

#include <cstdint>
#include <functional>

namespace nicsim::proto {

/// Counts the entries of one kind that all QPs of a NIC hold, and makes room for the most that they have held.
struct Tally {
  std::uint64_t held = 0;
  std::uint64_t room = 0;
  /// Is called each time that `room` grows by one entry.
  std::function<void()> on_growth = [] {};

  void add() {
    if (++held > room) [[unlikely]] {
      ++room;
      on_growth();
    }
  }
};

struct Tallies {
  /// The requests that a requester has accepted and not completed.
  Tally requests;
  /// The READs and atomics among those.
  Tally fetches;
  /// What responders keep of READs and atomics.
  Tally records;
};

}  // namespace nicsim::proto
