#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <functional>
#include <string>

#include "sim/error.h"

namespace nicsim::sim {

/// The bytes of a file. `what` is as in "a platform file".
/// Throws an InputError if it cannot be read, or is larger than `most_MiB`.
std::string read_bytes(const std::filesystem::path& path, std::string_view what, std::size_t most_MiB);
/// The same for text, without a UTF-8 byte order mark.
std::string read_input(const std::filesystem::path& path, std::string_view what, std::size_t most_MiB);

/// Throws an InputError if `is_wrong`. The message is formatted only then.
template <class... Arguments>
void refuse_if(bool is_wrong, fmt::format_string<Arguments...> problem, Arguments&&... arguments) {
  if (is_wrong) {
    throw InputError(fmt::format(problem, std::forward<Arguments>(arguments)...));
  }
}

/// Returns what `read()` does, and puts `place` before any InputError.
template <class Read>
auto at_place(std::string_view place, const Read& read) try {
  return read();
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", place, error.what()));
}

/// Calls `read(line, number)` for each line, without its ending, and puts the place before any InputError.
void for_each_line(std::string_view text, const std::string& label,
                   const std::function<void(const std::string&, std::size_t)>& read);

}  // namespace nicsim::sim
