#pragma once

#include "systems/eci/formats/line_world.h"

namespace nicsim::proto::eci {

inline constexpr std::size_t kMostWorlds = 500'000;

struct Verdict {
  std::size_t worlds = 0;
  std::size_t moves = 0;
  std::optional<Violation> violation;
  /// The shortest way to the violation, a move in each line.
  std::vector<std::string> trace;

  /// The violation and its trace, or what the search has covered.
  [[nodiscard]] std::string report(const Table& table) const;
};

/// Visits every state that one line can reach, with messages and memory accesses in every order. A deadlock is a state
/// from which the line cannot come to rest unless somebody asks for something new.
/// Throws an InputError if there are more than `most_worlds`.
Verdict search(const Table& table, std::size_t most_worlds = kMostWorlds);

}  // namespace nicsim::proto::eci
