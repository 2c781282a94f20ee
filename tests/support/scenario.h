#pragma once

#include <fmt/format.h>

#include <string>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {

/// Writes a scenario of the workloads `a` and `b`, and returns the words that run it. `more_of_b` holds further keys.
inline std::string side_by_side(const std::string& a, const std::string& b, const std::string& more_of_b = {}) {
  write_file(
      "pair.toml",
      fmt::format("[[workload]]\nname = 'a'\nrun = '{}'\n[[workload]]\nname = 'b'\nrun = '{}'\n{}\n", a, b, more_of_b));
  return "scenario pair.toml";
}

inline const std::string kUntilOthersEnd = "until_others_end = true";

inline void check_run_refused(const std::string& platform, const std::string& words, const std::string& reason) {
  INFO(platform << ' ' << words);
  const Outcome outcome = shell(fmt::format("nicsim run {} {}", platform, words));
  CHECK(outcome.status == 2);
  CHECK_CONTAINS(outcome.err, reason);
}

/// The payload that a line of 100 Gb/s carries in RoCE frames of 4096 B, each of which takes 82 B more.
inline constexpr double kFullLine_Gbps = 100.0 * 4096 / 4178;

}  // namespace nicsim::test
