#include <set>

#include "analysis/bottleneck.h"

namespace nicsim::analysis {
namespace {

using Port = Network::Port;

/// A sender that is paused for less of the time is not said to be held back.
constexpr double kMuchPaused = 0.05;
/// A port at which frames wait for less of the time is not said to be crowded.
constexpr double kMuchBacklog = 0.25;
/// Credits ran out because of a port only if frames waited there for this share of the time.
constexpr double kMostlyBacklogged = 0.75;

/// What the ports of a network did in one period.
class PortTimes {
 public:
  PortTimes(const Network& network, const Period& period) : network_(network), period_(period) {
    const std::deque<sim::Resource>& resources = period.statistics.resources();
    for (std::size_t i = 0; i < resources.size(); ++i) {
      if (resources[i].role != sim::Role::other) {
        places_.emplace(std::pair(resources[i].owner, resources[i].role), i);
      }
    }
  }

  /// The port whose resource of that role stalled most, if it did for `least` of the time.
  [[nodiscard]] std::optional<Port> most_stalled(std::span<const Port> ports, sim::Role role, double least) const {
    const auto most = std::ranges::max_element(ports, {}, [&](Port port) { return share(port, role); });
    return most != ports.end() && share(*most, role) >= least ? std::optional(*most) : std::nullopt;
  }

  void blame_congestion(Bottleneck& found, Port port) const {
    blame(found, period_.statistics.resources()[places_.at({port, sim::Role::line})]);
    found.remedies = {found.remedies, sim::Lever::congestion_control};
  }

  /// Follows the pauses downstream, to a port that was full or to a node that could not keep up.
  [[nodiscard]] Bottleneck trace_pauses(Port paused) const {
    std::vector<std::string> path;
    Bottleneck cause;
    // Credits also run out with no queue downstream, if there are too few for the round trip.
    const auto blame_credits = [&] {
      cause.blame(path.back() + ".credits",
                  {sim::raise("link.cbfc.buffer"), sim::lower("link.cbfc.update_interval", "link.delay")});
    };
    while (cause.name.empty()) {
      path.push_back(network_.name_of(paused));
      const Port pausing = network_.peer_of(paused);
      if (!pausing.is_switch()) {
        cause = find_bottleneck(period_, {}, [&](const sim::Resource& resource) {
          return resource.owner.kind == pausing.kind && resource.owner.index == pausing.index;
        });
        if (cause.resource.empty()) {
          network_.has_credits() ? blame_credits()
                                 : cause.blame(network_.name_of(pausing) + ".rx_buffer", sim::Lever::receive_buffer);
        }
        continue;
      }
      paused = network_.most_awaited_by(pausing);
      if (std::ranges::count(path, network_.name_of(paused)) > 0) {
        cause.blame("pause_cycle", {sim::change("network.links"), sim::Lever::congestion_control});
      } else if (share(paused, sim::Role::paused) < kMuchPaused) {
        const bool is_crowded =
            share(paused, sim::Role::line) >= kSaturated || share(paused, sim::Role::backlog) >= kMostlyBacklogged;
        network_.has_credits() && !is_crowded ? blame_credits() : blame_congestion(cause, paused);
      }
    }
    path.push_back(cause.name);
    cause.pause_path = std::move(path);
    return cause;
  }

 private:
  [[nodiscard]] double share(Port port, sim::Role role) const {
    return std::min(period_.share_of(places_.at({port, role})), 1.0);
  }

  const Network& network_;
  const Period& period_;
  std::map<std::pair<Port, sim::Role>, std::size_t> places_;
};

}  // namespace

Bottleneck find_bottleneck_between(std::span<const sim::NodePair> pairs, const Network& network, const Period& period,
                                   SendQueues own_queues) {
  std::set<unsigned> nodes, sources;
  std::vector<Port> nics;
  for (const auto& [from, to] : pairs) {
    nodes.insert({from, to});
    const bool is_new = sources.insert(from).second;
    for (unsigned nic = 0; is_new && nic < network.ports_of_node(from); ++nic) {
      nics.push_back({Port::Kind::node, from, nic});
    }
  }
  const std::vector<Port> ports = network.ports_serving(pairs);
  Bottleneck found = find_bottleneck(period, own_queues, [&](const sim::Resource& resource) {
    const sim::Owner& owner = resource.owner;
    return owner.kind == Port::Kind::node ? (resource.role == sim::Role::line ? sources : nodes).contains(owner.index)
                                          : std::ranges::binary_search(ports, owner);
  });
  if (period.reach != nullptr && period.reach->is_local) {
    return found;
  }
  const PortTimes times(network, period);
  // Flows end at different times, so a port that held some back need not have been full throughout.
  const std::optional crowded = times.most_stalled(ports, sim::Role::backlog, kMuchBacklog);
  if (crowded && (found.resource.empty() || found.depth == sim::WindowDepth::send_queue)) {
    times.blame_congestion(found, *crowded);
  }
  std::optional paused = times.most_stalled(nics, sim::Role::paused, kMuchPaused);
  paused = paused ? paused : times.most_stalled(ports, sim::Role::paused, kMuchPaused);
  if (!paused) {
    return found;
  }
  Bottleneck cause = times.trace_pauses(*paused);
  // A resource that is full on the traffic's own way is still its limit, and so is a buffer that holds its payload.
  const auto busy = found.busy.find(found.resource);
  if ((busy != found.busy.end() && busy->second >= kSaturated) || found.role == sim::Role::payload_buffer) {
    found.pause_path = std::move(cause.pause_path);
    return found;
  }
  std::tie(cause.busy, cause.stalled, cause.is_overflow) = std::tie(found.busy, found.stalled, found.is_overflow);
  return cause;
}

}  // namespace nicsim::analysis
