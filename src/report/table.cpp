#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>

namespace nicsim::report {

std::string format_table(const Table& table, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : table) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), row[column].size());
    }
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += alignment[column] == 'l' ? fmt::format("{:<{}}  ", row[column], widths[column])
                                       : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace nicsim::report
