#pragma once

#include "config/arguments.h"

namespace nicsim::cli {

enum ExitStatus : std::uint8_t { kSucceeded = 0, kFailed = 1, kRefused = 2 };

/// A part of a system: one of the commands of `nicsim`.
struct Command {
  std::string_view name;
  std::string_view operands;
  /// Its line in `nicsim --help`, which leaves out a command that has none.
  std::string_view summary;
  /// It takes the words after the command's name, and returns the exit status.
  int (*run)(const Words&);
};

}  // namespace nicsim::cli
