#pragma once

#include <functional>
#include <string>

namespace nicsim::calibration {

struct SourcedLine {
  /// The prefix that a launcher gave the line, as `node0:` or `[1,0]<stdout>:`. It is empty if there is none.
  std::string source;
  /// The rest of the line.
  std::string text;
  std::size_t number = 0;
};

/// Calls `read` for each line of a log in which pdsh, mpirun, srun or `nicsim exec` may have mixed the output of
/// several programs. Time stamps and colours are dropped. Puts the place before any InputError.
void for_each_sourced_line(std::string_view text, const std::string& label,
                           const std::function<void(const SourcedLine&)>& read);

}  // namespace nicsim::calibration
