#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <regex>
#include <string>
#include <string_view>

// Numbers as people and spreadsheets write them. Each function looks at the number with which a text begins.

namespace nicsim::sim {

/// The value, if the whole text is one number. `how` is a base or a format, as `std::from_chars` takes it.
template <class Number, class... How>
std::optional<Number> exact_number(std::string_view text, How... how) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, how...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

inline std::string_view leading_number(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789.,"));
}

/// How often `mark` stands in a number that it could part into thousands, or else 0.
inline std::size_t thousands_marks(std::string_view number, char mark) {
  constexpr std::size_t kGroup = 4;
  const std::string_view whole = number.substr(0, number.find(mark == ',' ? '.' : ','));
  if (whole.size() <= kGroup || whole.size() % kGroup == 0 || whole.front() == '0') {
    return 0;
  }
  for (std::size_t place = 0; place < whole.size(); ++place) {
    if ((whole[place] == mark) != ((whole.size() - place) % kGroup == 0)) {
      return 0;
    }
  }
  return whole.size() / kGroup;
}

/// Whether `mark` could part either its thousands or its decimals, as the comma of 1,500 could.
inline bool could_part_thousands(std::string_view text, char mark) {
  const std::string_view number = leading_number(text);
  const bool has_exponent = text.substr(number.size()).starts_with('e');
  return thousands_marks(number, mark) == 1 && number.find(mark == ',' ? '.' : ',') == std::string_view::npos &&
         !has_exponent;
}

/// Whether the number has a comma that can only mark decimals, as in 1,5 or 0,250.
inline bool has_decimal_comma(std::string_view text) {
  const std::string_view number = leading_number(text);
  return std::ranges::count(number, ',') == 1 && number.find_last_of(".,") == number.find(',') &&
         !could_part_thousands(text, ',');
}

/// The mark whose meaning is in doubt in a file: the point beside decimal commas, and otherwise the comma.
constexpr char doubtful_mark(bool file_has_decimal_commas) { return file_has_decimal_commas ? '.' : ','; }

/// Says that `could_part_thousands` holds, and how to write each reading.
inline std::string explain_doubtful_mark(std::string_view text) {
  const std::size_t mark = text.find_first_of(".,");
  const std::string_view number = leading_number(text);
  return fmt::format(
      "'{0:.40}' is ambiguous: its {1} could part thousands or decimals; write {2}{3}{4:.20} or {5}0{4:.20}", text,
      text[mark] == ',' ? "comma" : "point", number.substr(0, mark), number.substr(mark + 1),
      text.substr(number.size()), number);
}

/// The number without the separators that can only part thousands, and with a point for a comma that is left.
inline std::string with_decimal_point(std::string text) {
  for (const char mark : {',', '.'}) {
    if (thousands_marks(leading_number(text), mark) > 0 &&
        std::ranges::count_if(leading_number(text), [](char sign) { return sign == ',' || sign == '.'; }) > 1) {
      std::erase(text, mark);
    }
  }
  std::ranges::replace(text, ',', '.');
  return text;
}

/// A spreadsheet's error, such as #VALUE! or #N/A, begins like a comment and stands for a lost number.
inline bool is_spreadsheet_error(const std::string& text) {
  constexpr std::size_t kLongest = 32;
  static const std::regex error(R"(#([A-Z/0]+[!?]|N/A|NV|#+[,;\t]))", std::regex::icase);
  return text.starts_with('#') &&
         std::regex_search(text.substr(0, kLongest), error, std::regex_constants::match_continuous);
}

}  // namespace nicsim::sim
