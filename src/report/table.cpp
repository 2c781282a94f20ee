#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>

namespace nicsim::report {

std::string format_rows(const std::function<void(const CellsVisitor&)>& for_each_row, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for_each_row([&](const Cells& row) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), row[column].size());
    }
  });
  std::string text;
  for_each_row([&](const Cells& row) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += alignment[column] == 'l' ? fmt::format("{:<{}}  ", row[column], widths[column])
                                       : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  });
  return text;
}

std::string format_table(const Table& table, std::string_view alignment) {
  return format_rows([&](const CellsVisitor& visit) { std::ranges::for_each(table, visit); }, alignment);
}

}  // namespace nicsim::report
