#include "config/word_table.h"

#include <algorithm>
#include <boost/tokenizer.hpp>
#include <cmath>
#include <iterator>
#include <ranges>
#include <regex>
#include <sstream>

#include "config/numerals.h"
#include "config/quantity.h"

namespace nicsim::sim {
namespace {

constexpr std::string_view kWordSeparators = " \t,;|\"";

bool is_digit_at(std::string_view text, std::size_t place) {
  return place < text.size() && text[place] >= '0' && text[place] <= '9';
}

/// Whether a line has two words with no comma between them.
bool has_other_separator(std::string_view line) {
  for (std::size_t gap = line.find_first_of(kWordSeparators); gap != std::string_view::npos;) {
    const std::size_t word = line.find_first_not_of(kWordSeparators, gap);
    if (word != std::string_view::npos && line.substr(gap, word - gap).find(',') == std::string_view::npos) {
      return true;
    }
    gap = line.find_first_of(kWordSeparators, word);
  }
  return false;
}

std::size_t end_of_word(std::string_view line, std::size_t begin, bool keeps_commas) {
  // A spreadsheet quotes a whole line that it holds in one cell.
  const bool is_quoted = begin > 0 && line[begin - 1] == '"' && line.find('"', begin) + 2 - begin < line.size();
  std::size_t end = line.find_first_of(kWordSeparators, begin);
  while ((keeps_commas || is_quoted) && end != std::string_view::npos && line[end] == ',' &&
         is_digit_at(line, end - 1) && is_digit_at(line, end + 1)) {
    end = line.find_first_of(kWordSeparators, end + 1);
  }
  return end;
}

}  // namespace

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::vector<std::string> fields_of(const std::string& line, char separator) {
  const std::string separators = separator == ' ' ? " \t" : std::string(1, separator);
  std::vector<std::string> fields;
  for (const std::string& field : boost::tokenizer(line, boost::escaped_list_separator<char>("", separators, "\""))) {
    if (separator != ' ' || !field.empty()) {
      fields.push_back(normalised(field));
    }
  }
  return fields;
}

bool WordTable::is_number(std::string_view word) { return is_digit_at(word, word.find_first_not_of("+-.")); }

WordTable::WordTable(std::string_view text, std::string its_label) : label(std::move(its_label)) {
  constexpr std::size_t kMostLines = 1'000'000;
  constexpr std::size_t kMostWords = 8'000'000;
  constexpr std::size_t kMostHeadings = 100;
  constexpr std::size_t kLongestHeading = 200;
  std::size_t words = 0;
  for_each_line(text, label, [&](const std::string& whole_line, std::size_t number) {
    // A comment of prose, such as "#note! see above", has no number at its end.
    const bool has_lost_number = is_spreadsheet_error(whole_line) && is_digit_at(whole_line, whole_line.size() - 1);
    Line line{number, {}, has_lost_number ? whole_line : whole_line.substr(0, whole_line.find('#'))};
    const std::string content = normalised(line.text);
    const bool keeps_commas = has_other_separator(content);
    for (std::size_t begin = content.find_first_not_of(kWordSeparators); begin != std::string::npos;) {
      sim::refuse_if(++words > kMostWords || lines.size() == kMostLines,
                     "the file has more than a million lines or eight million words; shorten it");
      const std::size_t end = end_of_word(content, begin, keeps_commas);
      line.words.push_back(content.substr(begin, end - begin));
      begin = content.find_first_not_of(kWordSeparators, end);
    }
    if (!line.words.empty() && line.begins_with_number()) {
      has_decimal_commas_ = has_decimal_commas_ || std::ranges::any_of(line.words, has_decimal_comma);
    } else if (!whole_line.empty() && headings_.size() < kMostHeadings) {
      headings_.emplace_back(number, normalised(whole_line.substr(0, kLongestHeading)));
    }
    if (!line.words.empty()) {
      lines.push_back(std::move(line));
    }
  });
  sim::refuse_if(lines.empty(), "{}:1: the file is empty", label);
}

void WordTable::skip_title() {
  const auto first = std::ranges::find_if(lines, &Line::begins_with_number);
  refuse_if(first == lines.end(), lines.front(), "no line begins with a number; check that this is the right file");
  title.assign(lines.begin(), first);
  lines.erase(lines.begin(), first);
}

std::string WordTable::unit_above(const Line& row, std::string_view names, std::string_view units) const {
  const std::regex titled(fmt::format(R"((?:{})[ _:(\[/]*(?:in[ _])?({})(?![a-z]))", names, units));
  for (const auto& [number, heading] : headings_ | std::views::reverse) {
    if (std::smatch match; number < row.number && std::regex_search(heading, match, titled)) {
      return match.str(1);
    }
  }
  return {};
}

double WordTable::real(const Line& line, std::size_t column, std::string_view what, double most) const {
  refuse_if(column >= line.words.size(), line, "{} is missing; add it", what);
  const std::string& word = line.words[column];
  if (could_part_thousands(word, doubtful_mark(has_decimal_commas_))) {
    refuse(line, explain_doubtful_mark(word));
  }
  const double value =
      exact_number<double>(with_decimal_point(word.substr(word.starts_with('+') ? 1 : 0))).value_or(-1);
  refuse_if(!(value >= 0 && value <= most), line, "{} is '{:.40}'; write a number from 0 to {:.0f}", what, word, most);
  return value;
}

std::uint64_t WordTable::whole(const Line& line, std::size_t column, std::string_view what, std::uint64_t most) const {
  const std::string_view word = column < line.words.size() ? line.words[column] : std::string_view();
  refuse_if(could_part_thousands(word, '.') || could_part_thousands(word, ','), line,
            "{} is '{:.40}', which could have thousands or decimals; write digits alone", what, word);
  const double value = real(line, column, what, static_cast<double>(most));
  refuse_if(value != std::floor(value), line, "{} is '{:.40}'; write a whole number", what, word);
  return static_cast<std::uint64_t>(value);
}

}  // namespace nicsim::sim
