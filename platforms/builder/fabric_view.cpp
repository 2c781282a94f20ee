// What the rules of src/analysis ask of the network.

#include <set>

#include "platforms/builder/fabric.h"

namespace nicsim::platforms {
namespace {

network::Plug plug_of(sim::Owner port) { return {{port.is_switch(), port.index}, port.port}; }

}  // namespace

std::string Fabric::name_of(Port port) const { return sender_at(design_, plug_of(port)); }

Fabric::Port Fabric::peer_of(Port port) const {
  const network::Plug peer = design_.graph.peer_of(plug_of(port));
  return {peer.vertex.is_switch ? Port::Kind::network_switch : Port::Kind::node, peer.vertex.index, peer.port};
}

std::vector<Fabric::Port> Fabric::ports_serving(std::span<const sim::NodePair> pairs) const {
  std::set<std::uint32_t> keys;
  for (const auto& [from, to] : pairs) {
    keys.insert(from << 16U | to);
  }
  std::vector<Port> ports;
  for (unsigned index = 0; index < switches_.size(); ++index) {
    for (const network::Port& port : switches_[index].ports) {
      if (std::ranges::any_of(port.pairs_served, [&](std::uint32_t key) { return keys.contains(key); })) {
        ports.push_back({Port::Kind::network_switch, index, port.index()});
      }
    }
  }
  return ports;
}

Fabric::Port Fabric::most_awaited_by(Port input) const {
  const auto& waits = port_at(input).waited_ns;
  const auto most =
      std::ranges::max_element(waits, {}, [](const auto& wait) { return std::pair(wait.second, wait.first); });
  return {input.kind, input.index, most != waits.end() ? most->first : input.port};
}

std::vector<Fabric::Queue> Fabric::awaited_by(Queue queue, sim::Time stuck_before) const {
  const Port input = peer_of(queue.port);
  std::vector<Queue> awaited;
  for (unsigned port = 0; input.is_switch() && port < switches_[input.index].ports.size(); ++port) {
    const Port output{input.kind, input.index, port};
    if (port_at(output).stuck_since(queue.priority) <= stuck_before &&
        port_at(output).holds_frames_of(port_at(input), queue.priority)) {
      awaited.push_back({output, queue.priority});
    }
  }
  return awaited;
}

}  // namespace nicsim::platforms
