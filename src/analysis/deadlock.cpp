#include "analysis/deadlock.h"

#include <fmt/format.h>

#include "config/quantity.h"
#include "sim/error.h"

namespace nicsim::analysis {
namespace {

using Queue = Network::Queue;

/// A depth-first search. The result is empty if no cycle can be reached.
std::vector<Queue> find_cycle(const Network& network, Queue from, sim::Time stuck_before) {
  std::vector<Queue> path{from};
  std::map<Queue, std::vector<Queue>> unexplored{{from, network.awaited_by(from, stuck_before)}};
  while (!path.empty()) {
    std::vector<Queue>& choices = unexplored.at(path.back());
    if (choices.empty()) {
      path.pop_back();
      continue;
    }
    const Queue next = choices.back();
    choices.pop_back();
    if (const auto again = std::ranges::find(path, next); again != path.end()) {
      return {again, path.end()};
    }
    if (!unexplored.contains(next)) {
      unexplored[next] = network.awaited_by(next, stuck_before);
      path.push_back(next);
    }
  }
  return {};
}

}  // namespace

void DeadlockFinder::on_stuck(Queue queue, sim::Time patience) {
  const std::string duration = sim::format_quantity(static_cast<std::uint64_t>(patience.count()), sim::Dimension::time);
  const std::string name = network_.name_of(queue.port);
  std::vector<Queue> cycle = find_cycle(network_, queue, simulation_.calendar.now() - patience / 2);
  if (cycle.empty()) {
    if (has_watchdog_ && !std::exchange(has_warned_of_storm_, true)) {
      simulation_.warnings.push_back(fmt::format("{}: {} paused priority {} for {}, so the watchdog dropped its frames",
                                                 name, network_.name_of(network_.peer_of(queue.port)), queue.priority,
                                                 duration));
    }
    return;
  }
  std::ranges::rotate(cycle, std::ranges::min_element(cycle));
  std::string text = fmt::format("{} deadlock in priority {}, in which each port waits for the next: ",
                                 network_.has_credits() ? "CBFC" : "PFC", queue.priority);
  for (const Queue& waiting : cycle) {
    text += network_.name_of(waiting.port) + " -> ";
  }
  text += network_.name_of(cycle.front().port);
  if (!has_watchdog_) {
    throw sim::RunError(text);
  }
  if (!std::exchange(has_warned_of_deadlock_, true)) {
    simulation_.warnings.push_back(
        fmt::format("{}. After {} the watchdog dropped the frames of {}", text, duration, name));
  }
}

}  // namespace nicsim::analysis
