#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/units.h"

namespace nicsim::sim {

enum class Dimension : std::uint8_t { count, size, time, frequency, rate };

/// Reads a value such as `100Gbps` or `1.5 us`, exactly, in ones, bytes, femtoseconds, hertz or bits
/// a second. Throws an InputError that says what is wrong with it.
std::uint64_t parse_quantity(std::string_view text, Dimension dimension);

/// Writes a value with the largest unit that shows it exactly.
std::string format_quantity(std::uint64_t value, Dimension dimension);
inline std::string format_time(Time time) {
  return format_quantity(static_cast<std::uint64_t>(time.count()), Dimension::time);
}

/// Reads a quantity that must lie in `allowed`: a range, `1..64`, or a list, `1|2|4`.
std::uint64_t parse_quantity(std::string_view text, Dimension dimension, std::string_view allowed);

/// The same for a time.
Time parse_time(std::string_view text, std::string_view allowed);

/// `; did you mean 'x'?` with the candidate nearest to `word`, or `otherwise` if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string_view otherwise = {});

/// Without surrounding blanks and in lower case.
std::string normalised(std::string_view text);

std::vector<std::string> split(std::string_view text, char separator);

}  // namespace nicsim::sim
