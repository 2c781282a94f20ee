#pragma once

#include <functional>

#include "platforms/cli/arguments.h"
#include "platforms/platform.h"

namespace nicsim::cli {

enum ExitStatus : std::uint8_t { kSucceeded = 0, kFailed = 1, kRefused = 2 };

/// The options that `nicsim run` and scenario programs share.
class RunArguments {
 public:
  explicit RunArguments(Arguments& arguments);

  [[nodiscard]] const Words& overrides() const { return overrides_; }
  [[nodiscard]] platforms::RunOptions options() const;

  /// Prints the results to standard output, and anything else to standard error. Returns the exit status.
  [[nodiscard]] int print(const report::Results& results, const sim::Simulation& simulation) const;

 private:
  Words overrides_;
  Words faults_;
  std::optional<std::uint64_t> seed_;
  std::string pcap_path_;
  bool is_json_ = false;
  bool has_no_shortcuts_ = false;
  bool shows_effort_ = false;
};

/// Runs a command, and turns what it throws into a message and an exit status.
int guarded(const std::function<int()>& command);

}  // namespace nicsim::cli
