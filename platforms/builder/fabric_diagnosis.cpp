#include <fmt/format.h>

#include <map>
#include <set>

#include "config/quantity.h"
#include "platforms/builder/fabric.h"
#include "platforms/nic.h"

namespace nicsim::platforms {
namespace {

/// A sender that is paused for less of the time is not said to be held back.
constexpr double kMuchPaused = 0.05;
/// Likewise for a port at which frames wait.
constexpr double kMuchBacklog = 0.25;
/// And for one that is the reason why credits ran out.
constexpr double kMostlyBacklogged = 0.75;

/// `node3` of `node3.nic.tx_buffer`, or with two parts `switch0.port1` of `switch0.port1.line`.
std::string owner_of(const sim::Load& load) {
  const std::size_t dot = load.name.find('.');
  return load.name.substr(0, load.name.starts_with("switch") ? load.name.find('.', dot + 1) : dot);
}

void blame(sim::Bottleneck& found, const sim::Bottleneck& cause) {
  std::tie(found.name, found.resource, found.relief) = std::tie(cause.name, cause.resource, cause.relief);
}

sim::Bottleneck congestion_at(const network::Port& port) {
  const sim::Load& line = port.line_load();
  return {line.bottleneck, line.name, sim::split(line.relief + " nic.cc.algorithm", ' ')};
}

}  // namespace

double Fabric::share_stalled(network::Plug plug, const char* window, const sim::Bottleneck& found) const {
  const auto stall = found.stalled.find(sender_at(design_, plug) + window);
  return stall != found.stalled.end() ? stall->second : 0;
}

/// The sender that stalled most in that window, if it did for `least` of the time.
std::optional<network::Plug> Fabric::most_stalled(std::span<const network::Plug> senders, const char* window,
                                                  double least, const sim::Bottleneck& found) const {
  const auto share = [&](network::Plug plug) { return share_stalled(plug, window, found); };
  const auto most = std::ranges::max_element(senders, {}, share);
  return most != senders.end() && share(*most) >= least ? std::optional(*most) : std::nullopt;
}

sim::Bottleneck Fabric::find_limit(const sim::Statistics::Snapshot& start, sim::Time elapsed,
                                   std::span<const sim::Load* const> own_queues,
                                   std::span<const sim::NodePair> pairs) const {
  std::set<std::string> owners, sources;
  std::set<std::uint32_t> keys;
  std::vector<network::Plug> nics, ports;
  for (const auto& [from, to] : pairs) {
    keys.insert(from << 16U | to);
    sources.insert(network::Vertex{false, from}.name());
    owners.insert({network::Vertex{false, from}.name(), network::Vertex{false, to}.name()});
    for (unsigned nic = 0; nic < design_.graph.ports({false, from}); ++nic) {
      nics.push_back({{false, from}, nic});
    }
  }
  for (unsigned index = 0; index < switches_.size(); ++index) {
    for (const network::Port& port : switches_[index].ports) {
      if (std::ranges::any_of(port.pairs_served, [&](std::uint32_t key) { return keys.contains(key); })) {
        owners.insert(port.name());
        ports.push_back({{true, index}, port.index()});
      }
    }
  }
  const sim::Statistics& statistics = simulation_.statistics;
  sim::Bottleneck found = statistics.bottleneck(start, elapsed, own_queues, [&](const sim::Load& load) {
    return (load.name.ends_with(".tx_line") ? sources : owners).contains(owner_of(load));
  });
  // Flows end at different times, so a port that held some back need not have been full throughout.
  const std::optional crowded = most_stalled(ports, ".backlog", kMuchBacklog, found);
  if (crowded && (found.resource.empty() || found.resource.ends_with(".send_queue_depth"))) {
    blame(found, congestion_at(port_at({crowded->vertex.index, crowded->port})));
  }
  std::optional paused = most_stalled(nics, ".paused", kMuchPaused, found);
  paused = paused ? paused : most_stalled(ports, ".paused", kMuchPaused, found);
  if (paused) {
    const sim::Bottleneck cause = trace_pauses(*paused, found, [&](unsigned node) {
      const std::string name = network::Vertex{false, node}.name();
      return statistics.bottleneck(start, elapsed, {}, [&](const sim::Load& load) { return owner_of(load) == name; });
    });
    found.pause_path = cause.pause_path;
    // A resource that is full on the traffic's own way is still its limit, and so is a buffer that drops.
    const auto busy = found.busy.find(found.resource);
    if ((busy == found.busy.end() || busy->second < sim::kSaturated) && !found.resource.ends_with(".buffer")) {
      blame(found, cause);
    }
  }
  return found;
}

/// Follows the pauses downstream, to a port that was full or to a node that could not keep up.
sim::Bottleneck Fabric::trace_pauses(network::Plug paused, const sim::Bottleneck& found,
                                     const std::function<sim::Bottleneck(unsigned node)>& limit_in) const {
  std::vector<std::string> path;
  sim::Bottleneck cause;
  // Credits also run out with no queue downstream, if there are too few for the round trip.
  const auto lack_of_credits = [&] {
    return sim::Bottleneck{
        path.back() + ".credits", "", {"link.cbfc.buffer", "link.cbfc.update_interval", "link.delay"}};
  };
  while (cause.name.empty()) {
    path.push_back(sender_at(design_, paused));
    const network::Plug pausing = design_.graph.peer_of(paused);
    if (!pausing.vertex.is_switch) {
      cause = limit_in(pausing.vertex.index);
      if (cause.resource.empty()) {
        cause =
            design_.link.has_credits()
                ? lack_of_credits()
                : sim::Bottleneck{sender_at(design_, pausing) + ".rx_buffer", "", {"nic.rx_buffer", "xpu.rx_buffer"}};
      }
      continue;
    }
    const auto& waits = port_at({pausing.vertex.index, pausing.port}).waited_ns;
    const auto most =
        std::ranges::max_element(waits, {}, [](const auto& wait) { return std::pair(wait.second, wait.first); });
    paused = {pausing.vertex, most != waits.end() ? most->first : pausing.port};
    if (std::ranges::count(path, sender_at(design_, paused)) > 0) {
      cause = {"pause_cycle", "", {"network.links", "nic.cc.algorithm"}};
    } else if (share_stalled(paused, ".paused", found) < kMuchPaused) {
      const network::Port& port = port_at({paused.vertex.index, paused.port});
      const auto busy = found.busy.find(port.line_load().name);
      const bool is_full = busy != found.busy.end() && busy->second >= sim::kSaturated;
      const bool is_crowded = is_full || share_stalled(paused, ".backlog", found) >= kMostlyBacklogged;
      cause = design_.link.has_credits() && !is_crowded ? lack_of_credits() : congestion_at(port);
    }
  }
  path.push_back(cause.name);
  cause.pause_path = std::move(path);
  return cause;
}

/// The stuck queues of the next switch that hold what this queue sent it.
std::vector<Fabric::Place> Fabric::awaited_by(Place queue, sim::Time stuck_before) const {
  const network::Plug next = design_.graph.peer_of({{true, queue.switch_index}, queue.port});
  std::vector<Place> awaited;
  for (unsigned port = 0; next.vertex.is_switch && port < design_.graph.ports(next.vertex); ++port) {
    const Place other{next.vertex.index, port, queue.priority};
    if (port_at(other).stuck_since(queue.priority) <= stuck_before &&
        port_at(other).holds_frames_of(port_at({next.vertex.index, next.port}), queue.priority)) {
      awaited.push_back(other);
    }
  }
  return awaited;
}

/// A depth-first search. It is empty if no cycle can be reached.
std::vector<Fabric::Place> Fabric::find_cycle(Place from, sim::Time stuck_before) const {
  std::vector<Place> path{from};
  std::map<Place, std::vector<Place>> unexplored{{from, awaited_by(from, stuck_before)}};
  while (!path.empty()) {
    std::vector<Place>& choices = unexplored.at(path.back());
    if (choices.empty()) {
      path.pop_back();
      continue;
    }
    const Place next = choices.back();
    choices.pop_back();
    if (const auto again = std::ranges::find(path, next); again != path.end()) {
      return {again, path.end()};
    }
    if (!unexplored.contains(next)) {
      unexplored[next] = awaited_by(next, stuck_before);
      path.push_back(next);
    }
  }
  return {};
}

void Fabric::on_stuck(Place queue) {
  const network::SwitchCore& core = switches_[queue.switch_index].core;
  const bool has_watchdog = core.config.watchdog_time > sim::Time{};
  const std::string duration =
      sim::format_quantity(static_cast<std::uint64_t>(core.patience().count()), sim::Dimension::time);
  std::vector<Place> cycle = find_cycle(queue, core.scope.now() - core.patience() / 2);
  if (cycle.empty()) {
    if (has_watchdog && !std::exchange(has_warned_of_storm_, true)) {
      simulation_.warnings.push_back(
          fmt::format("{}: {} paused priority {} for {}, so the watchdog dropped its frames", port_at(queue).name(),
                      sender_at(design_, design_.graph.peer_of({{true, queue.switch_index}, queue.port})),
                      queue.priority, duration));
    }
    return;
  }
  std::ranges::rotate(cycle, std::ranges::min_element(cycle));
  std::string text = fmt::format("{} deadlock in priority {}, in which each port waits for the next: ",
                                 design_.link.has_credits() ? "CBFC" : "PFC", queue.priority);
  for (const Place& place : cycle) {
    text += port_at(place).name() + " -> ";
  }
  text += port_at(cycle.front()).name();
  if (!has_watchdog) {
    throw sim::RunError(text);
  }
  if (!std::exchange(has_warned_of_deadlock_, true)) {
    simulation_.warnings.push_back(
        fmt::format("{}. After {} the watchdog dropped the frames of {}", text, duration, port_at(queue).name()));
  }
}

}  // namespace nicsim::platforms
