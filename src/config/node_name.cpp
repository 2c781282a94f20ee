#include "config/node_name.h"

#include "config/input_file.h"
#include "config/numerals.h"
#include "config/quantity.h"

namespace nicsim::sim {

std::optional<unsigned> node_number(std::string_view name) {
  const std::string word = normalised(name);
  return exact_number<unsigned>(word.substr(word.starts_with("node") ? 4 : 0));
}

unsigned parse_node(std::string_view name, std::size_t nodes) {
  const std::optional number = node_number(name);
  refuse_if(!number || *number >= nodes, "'{}' is not a node; choose from node0 to node{}", name, nodes - 1);
  return *number;
}

NodeKey::NodeKey(std::string_view whole) : key(whole) {
  if (const std::size_t dot = whole.find('.'); whole.starts_with("node") && dot < whole.size() - 1) {
    node = node_number(whole.substr(0, dot));
    key = node ? whole.substr(dot + 1) : whole;
  }
}

}  // namespace nicsim::sim
