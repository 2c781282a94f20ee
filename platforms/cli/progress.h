#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <string>

#include "sim/units.h"

namespace nicsim::cli {

/// Attends to the person who waits for a run: a line of progress on a terminal, and Ctrl-C.
class Progress {
 public:
  /// `describe` says how far the workload is, or is empty.
  explicit Progress(std::function<std::string()> describe);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Throws an Interruption after Ctrl-C.
  void on_pulse(sim::Time simulated);

 private:
  using WallClock = std::chrono::steady_clock;

  std::function<std::string()> describe_;
  bool is_on_terminal_;
  WallClock::time_point began_ = WallClock::now();
  std::chrono::seconds shown_{};
  struct sigaction former_action_{};
};

/// If a Progress has seen Ctrl-C, ends the process by that signal. Only so does a shell stop its loop or script.
void pass_on_interrupt();

}  // namespace nicsim::cli
