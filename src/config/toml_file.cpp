#include "config/toml_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/quantity.h"
#include "sim/error.h"

namespace nicsim::platforms {
namespace {

using sim::InputError;

/// The parser recurses once for each dot of a key.
constexpr std::ptrdiff_t kMostDotsInLine = 200;

}  // namespace

toml::table parse_toml(const std::string& text, const std::string& label) {
  std::size_t number = 0;
  for (const std::string& line : sim::split(text, '\n')) {
    ++number;
    if (!sim::normalised(line).starts_with('#') && std::ranges::count(line, '.') > kMostDotsInLine) {
      throw InputError(fmt::format("{}:{}: the line has more than {} dots", label, number, kMostDotsInLine));
    }
  }
  try {
    return toml::parse(text, label);
  } catch (const toml::parse_error& error) {
    const bool is_not_utf8 = error.description().find("utf-8") != std::string_view::npos;
    throw InputError(
        fmt::format("{}:{}:{}: this is not valid TOML: {}. {}", label, error.source().begin.line,
                    error.source().begin.column, error.description(),
                    is_not_utf8 ? "Save the file as UTF-8"
                                : "Write lines such as [link] and rate = \"100Gbps\", with words and units in quotes"));
  }
}

std::string text_of(const toml::node& node, const std::string& key, const std::string& where) {
  if (node.is_string()) {
    return node.as_string()->get();
  }
  if (node.is_integer()) {
    return std::to_string(node.as_integer()->get());
  }
  if (node.is_floating_point()) {
    return fmt::format("{}", node.as_floating_point()->get());
  }
  if (node.is_boolean()) {
    return node.as_boolean()->get() ? "true" : "false";
  }
  throw InputError(fmt::format("{}: {}: give one value: a number, true, false or text in quotes", where, key));
}

}  // namespace nicsim::platforms
