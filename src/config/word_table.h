#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/input_file.h"

namespace nicsim::sim {

// How every table of a user's is cut up. A `WordTable` is for files whose words may be parted in any way. A reader that
// must keep empty fields, or skip text that is no table, takes its lines from `for_each_line` and cuts them with these.

/// The runs of other characters than white space.
std::vector<std::string> words_of(const std::string& text);
/// The fields of a line as in CSV: trimmed, unquoted and in lower case. A blank as `separator` stands for any run of
/// blanks and tabs.
std::vector<std::string> fields_of(const std::string& line, char separator);

/// A text file as lines of words, which blanks, commas, semicolons or bars part. Empty lines and # comments are left
/// out. A comma between digits belongs to its number if something else parts the words of that line.
class WordTable {
 public:
  struct Line {
    std::size_t number = 0;
    /// The words are in lower case.
    std::vector<std::string> words;

    /// The line as it was typed, without its comment.
    std::string text{};

    [[nodiscard]] bool begins_with_number() const { return is_number(words.front()); }
  };

  /// Whether a word begins as a number does.
  static bool is_number(std::string_view word);

  /// `label` names the file in messages.
  WordTable(std::string_view text, std::string its_label);

  /// Moves the lines above the first that begins with a number to `title`.
  void skip_title();
  /// The unit that a line or comment above `row` gives a column, as in `size_KB` or `start (us)`, or nothing.
  /// `names` and `units` are regular expressions.
  [[nodiscard]] std::string unit_above(const Line& row, std::string_view names, std::string_view units) const;

  [[nodiscard]] std::string place(const Line& line) const { return fmt::format("{}:{}", label, line.number); }
  // These throw an InputError with the place. `what` names the column.
  [[noreturn]] void refuse(const Line& line, std::string_view problem) const {
    throw InputError(fmt::format("{}: {}", place(line), problem));
  }
  template <class... Arguments>
  void refuse_if(bool is_wrong, const Line& line, fmt::format_string<Arguments...> problem,
                 Arguments&&... arguments) const {
    if (is_wrong) {
      refuse(line, fmt::format(problem, std::forward<Arguments>(arguments)...));
    }
  }
  [[nodiscard]] double real(const Line& line, std::size_t column, std::string_view what, double most) const;
  [[nodiscard]] std::uint64_t whole(const Line& line, std::size_t column, std::string_view what,
                                    std::uint64_t most) const;

  std::string label;
  std::vector<Line> title, lines;

 private:
  /// The lines and comments that begin with no number, in lower case and by the number of their line.
  std::vector<std::pair<std::size_t, std::string>> headings_;
  bool has_decimal_commas_ = false;
};

}  // namespace nicsim::sim
