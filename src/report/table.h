#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nicsim::report {

using Table = std::vector<std::vector<std::string>>;

/// Lines up the columns. `alignment` has an `l` or an `r` for each.
std::string format_table(const Table& table, std::string_view alignment);

}  // namespace nicsim::report
