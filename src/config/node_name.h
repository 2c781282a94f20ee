#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// How users name the nodes of a platform, and their devices.

namespace nicsim::sim {

/// The number in `node3` or `3`, in any case of letters. Other text gives nothing.
std::optional<unsigned> node_number(std::string_view name);

/// The same for a platform with `nodes` nodes. Throws an InputError that lists them.
unsigned parse_node(std::string_view name, std::size_t nodes);

/// The key of a parameter or counter, such as `node1.pcie.lanes`, in its two parts.
struct NodeKey {
  explicit NodeKey(std::string_view whole);

  /// Empty for a key that names no node.
  std::optional<unsigned> node;
  /// What follows the node and its dot, or else the whole key.
  std::string_view key;
};

/// Gives `nic`, `nic1`, `nic2` and so on: in counters, the first of a kind goes without its number.
inline std::string numbered(std::string_view kind, unsigned index) {
  return std::string(kind) + (index == 0 ? "" : std::to_string(index));
}

}  // namespace nicsim::sim
