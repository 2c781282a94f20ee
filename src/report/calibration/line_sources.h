#pragma once

#include <functional>
#include <string>

namespace nicsim::calibration {

/// Calls `read(source, text, number)` for each line of a log in which pdsh, mpirun, srun or `nicsim exec` may have
/// mixed the output of several programs. The source is the prefix that a launcher gave the line, as `node0:` or
/// `[1,0]<stdout>:`, if any, and the text is the rest. Time stamps and colours are dropped. Puts the place before any
/// InputError.
void for_each_sourced_line(std::string_view text, const std::string& label,
                           const std::function<void(const std::string&, const std::string&, std::size_t)>& read);

}  // namespace nicsim::calibration
