#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/units.h"

namespace nicsim::sim {

/// A text file as lines of words, which blanks, commas or semicolons part. Empty lines and # comments are left out.
class WordTable {
 public:
  struct Line {
    std::size_t number = 0;
    /// In lower case.
    std::vector<std::string> words;

    [[nodiscard]] bool begins_with_digit() const {
      return words.front().front() >= '0' && words.front().front() <= '9';
    }
  };

  /// `label` names the file in messages.
  WordTable(std::string_view text, std::string its_label);

  /// Drops the lines above the first that begins with a number.
  void skip_title();

  [[nodiscard]] std::string place(const Line& line) const;
  // These throw an InputError with the place. `what` names the column.
  [[noreturn]] void refuse(const Line& line, std::string_view problem) const;
  [[nodiscard]] double real(const Line& line, std::size_t column, std::string_view what, double most) const;
  [[nodiscard]] std::uint64_t whole(const Line& line, std::size_t column, std::string_view what,
                                    std::uint64_t most) const;

  std::string label;
  std::vector<Line> lines;
};

}  // namespace nicsim::sim
