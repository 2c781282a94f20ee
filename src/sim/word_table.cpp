#include "sim/word_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "sim/error.h"
#include "sim/input_file.h"
#include "sim/quantity.h"

namespace nicsim::sim {

WordTable::WordTable(std::string_view text, std::string its_label) : label(std::move(its_label)) {
  constexpr std::size_t kMostLines = 1'000'000;
  constexpr std::size_t kMostWords = 8'000'000;
  constexpr std::string_view kSeparators = " \t,;\"";
  std::size_t words = 0;
  for_each_line(text, label, [&](const std::string& whole_line, std::size_t number) {
    const std::string content = normalised(whole_line.substr(0, whole_line.find('#')));
    Line line{number, {}};
    for (std::size_t begin = content.find_first_not_of(kSeparators); begin != std::string::npos;) {
      if (++words > kMostWords || lines.size() == kMostLines) {
        throw InputError("the file has more than a million lines or eight million words; shorten it");
      }
      const std::size_t end = content.find_first_of(kSeparators, begin);
      line.words.push_back(content.substr(begin, end - begin));
      begin = content.find_first_not_of(kSeparators, end);
    }
    if (!line.words.empty()) {
      lines.push_back(std::move(line));
    }
  });
  if (lines.empty()) {
    throw InputError(fmt::format("{}:1: the file is empty", label));
  }
}

void WordTable::skip_title() {
  const auto first = std::ranges::find_if(lines, &Line::begins_with_digit);
  if (first == lines.end()) {
    refuse(lines.front(), "no line begins with a number; check that this is the right file");
  }
  lines.erase(lines.begin(), first);
}

std::string WordTable::place(const Line& line) const { return fmt::format("{}:{}", label, line.number); }

void WordTable::refuse(const Line& line, std::string_view problem) const {
  throw InputError(fmt::format("{}: {}", place(line), problem));
}

double WordTable::real(const Line& line, std::size_t column, std::string_view what, double most) const {
  if (column >= line.words.size()) {
    refuse(line, fmt::format("{} is missing; add it", what));
  }
  const std::string& word = line.words[column];
  const char* end = word.data() + word.size();
  double value = 0;
  if (std::from_chars(word.data(), end, value) != std::from_chars_result{end, std::errc()} ||
      !(value >= 0 && value <= most)) {
    refuse(line, fmt::format("{} is '{:.40}'; write a number from 0 to {:.0f}", what, word, most));
  }
  return value;
}

std::uint64_t WordTable::whole(const Line& line, std::size_t column, std::string_view what, std::uint64_t most) const {
  const double value = real(line, column, what, static_cast<double>(most));
  if (value != std::floor(value)) {
    refuse(line, fmt::format("{} is '{:.40}'; write a whole number", what, line.words[column]));
  }
  return static_cast<std::uint64_t>(value);
}

}  // namespace nicsim::sim
