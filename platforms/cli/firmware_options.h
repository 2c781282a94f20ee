#pragma once

#include "config/arguments.h"
#include "platforms/builder/platform.h"

namespace nicsim::cli {

/// The options about the NICs' processors.
class FirmwareArguments {
 public:
  void declare(Arguments& arguments);

  /// Reads the files.
  void apply_to(platforms::RunOptions& options) const;
  /// Stands for the content of the files.
  [[nodiscard]] std::string fingerprint() const;
  [[nodiscard]] const std::string& log_path() const { return log_path_; }
  [[nodiscard]] bool shows_profile() const { return shows_profile_; }

 private:
  /// By node. A node's own file wins over that for all.
  [[nodiscard]] std::map<std::optional<unsigned>, std::string> files() const;

  Words firmware_;
  std::optional<platforms::RunOptions::Debugger> debugger_;
  std::string log_path_;
  bool shows_profile_ = false;
};

}  // namespace nicsim::cli
