#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/units.h"

namespace nicsim::sim {

/// A text file as lines of words, which blanks, commas, semicolons or bars part. Empty lines and # comments are left
/// out. A comma between digits belongs to its number if something else parts the words of that line.
class WordTable {
 public:
  struct Line {
    std::size_t number = 0;
    /// In lower case.
    std::vector<std::string> words;

    /// As it was typed, without its comment.
    std::string text{};

    [[nodiscard]] bool begins_with_number() const { return is_number(words.front()); }
  };

  /// Whether it begins as a number does.
  static bool is_number(std::string_view word);

  /// `label` names the file in messages.
  WordTable(std::string_view text, std::string its_label);

  /// Moves the lines above the first that begins with a number to `title`.
  void skip_title();
  /// The unit that a line or comment above `row` gives a column, as in `size_KB` or `start (us)`, or nothing.
  /// `names` and `units` are regular expressions.
  [[nodiscard]] std::string unit_above(const Line& row, std::string_view names, std::string_view units) const;

  [[nodiscard]] std::string place(const Line& line) const;
  // These throw an InputError with the place. `what` names the column.
  [[noreturn]] void refuse(const Line& line, std::string_view problem) const;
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
