#include "config/node_name.h"

#include <fmt/format.h>

#include <charconv>

#include "config/quantity.h"
#include "sim/error.h"

namespace nicsim::sim {

std::optional<unsigned> node_number(std::string_view name) {
  const std::string word = normalised(name);
  const char* end = word.data() + word.size();
  unsigned number = 0;
  const auto [stop, error] = std::from_chars(word.data() + (word.starts_with("node") ? 4 : 0), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

unsigned parse_node(std::string_view name, std::size_t nodes) {
  const std::optional number = node_number(name);
  if (!number || *number >= nodes) {
    throw InputError(fmt::format("'{}' is not a node; choose from node0 to node{}", name, nodes - 1));
  }
  return *number;
}

NodeKey::NodeKey(std::string_view whole) : key(whole) {
  if (const std::size_t dot = whole.find('.'); whole.starts_with("node") && dot < whole.size() - 1) {
    node = node_number(whole.substr(0, dot));
    key = node ? whole.substr(dot + 1) : whole;
  }
}

}  // namespace nicsim::sim
