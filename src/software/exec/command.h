#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace nicsim::exec {

/// A program to run on a node.
struct Command {
  unsigned node = 0;
  /// The command line, as the user wrote it.
  std::string text;
  /// The NAME=VALUE words in front.
  std::vector<std::string> environment{};
  std::vector<std::string> words{};
  std::filesystem::path file{};
};

/// Splits the text as a shell would, and finds the program. Throws an InputError if it cannot be a guest.
Command parse_command(unsigned node, const std::string& text);

/// The folder of the library that guests preload. Throws an InputError if this machine can run none.
std::filesystem::path guest_library_folder();

}  // namespace nicsim::exec
