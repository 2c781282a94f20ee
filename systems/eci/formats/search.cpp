#include "systems/eci/formats/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>

#include "sim/error.h"

namespace nicsim::proto::eci {
namespace {

class Search {
 public:
  Search(const Table& table, std::size_t most_worlds) : table_(table), most_worlds_(most_worlds) {
    add({}, 0, {});
    // Breadth first, so the first violation has the shortest trace.
    for (std::uint32_t from = 0; from < nodes_.size() && !verdict.violation; ++from) {
      expand(from);
    }
    if (!verdict.violation) {
      find_deadlock();
    }
    verdict.worlds = nodes_.size();
  }

  Verdict verdict;

 private:
  struct Node {
    LineWorld world;
    std::uint32_t parent = 0;
    LineWorld::Move move;
    /// The nodes that lead here by a move that is due.
    std::vector<std::uint32_t> feeders{};
    bool has_due_move = false;
  };

  std::uint32_t add(const LineWorld& world, std::uint32_t parent, const LineWorld::Move& move) {
    const auto [place, is_new] = numbers_.try_emplace(world.key(), static_cast<std::uint32_t>(nodes_.size()));
    if (is_new) {
      if (nodes_.size() == most_worlds_) {
        throw sim::InputError(fmt::format(
            "{}: a line has more than {} states with this table, too many to search; keep fewer messages on their way",
            table_.label(), most_worlds_));
      }
      nodes_.push_back({world, parent, move});
    }
    return place->second;
  }

  void expand(std::uint32_t from) {
    for (const LineWorld::Move& move : nodes_[from].world.moves()) {
      LineWorld world = nodes_[from].world;
      LineWorld::Outcome outcome;
      world.make(move, table_, outcome);
      if (outcome.violation) {
        verdict.violation = outcome.violation;
        trace_to(from);
        tell(nodes_[from].world, move);
        return;
      }
      if (!outcome.has_stalled) {
        ++verdict.moves;
        const std::uint32_t to = add(world, from, move);
        if (move.is_due()) {
          nodes_[to].feeders.push_back(from);
          nodes_[from].has_due_move = true;
        }
      }
    }
  }

  void find_deadlock() {
    std::vector<bool> can_rest(nodes_.size());
    std::vector<std::uint32_t> open;
    for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].world.is_at_rest()) {
        open.push_back(node);
      }
    }
    while (!open.empty()) {
      const std::uint32_t node = open.back();
      open.pop_back();
      if (!can_rest[node]) {
        can_rest[node] = true;
        open.insert(open.end(), nodes_[node].feeders.begin(), nodes_[node].feeders.end());
      }
    }
    // A state in which nothing moves shows the cause best. Without one, messages go round for ever.
    for (const bool must_stand : {true, false}) {
      for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
        if (!can_rest[node] && !(must_stand && nodes_[node].has_due_move)) {
          verdict.violation = {Flaw::deadlock, nodes_[node].world.open_business(table_)};
          trace_to(node);
          return;
        }
      }
    }
  }

  void trace_to(std::uint32_t node) {
    for (; node != 0; node = nodes_[node].parent) {
      tell(nodes_[nodes_[node].parent].world, nodes_[node].move);
    }
    std::ranges::reverse(verdict.trace);
  }

  void tell(LineWorld world, const LineWorld::Move& move) {
    LineWorld::Outcome outcome{false, {}, ""};
    world.make(move, table_, outcome);
    verdict.trace.push_back(fmt::format("{}  [{}]", *outcome.story, world.summary(table_)));
  }

  const Table& table_;
  std::size_t most_worlds_;
  std::vector<Node> nodes_;
  boost::unordered_flat_map<LineWorld::Key, std::uint32_t> numbers_;
};

}  // namespace

Verdict search(const Table& table, std::size_t most_worlds) { return Search(table, most_worlds).verdict; }

std::string Verdict::report(const Table& table) const {
  if (!violation) {
    return fmt::format(
        "{}: {} states and {} transitions\nA line can be in {} states, with {} moves between them.\n"
        "None has two writers, a stale read, a broken promise, a missing transition or a deadlock.\n",
        table.label(), table.states(), table.transitions(), worlds, moves);
  }
  constexpr auto kFlaws = std::to_array<std::string_view>(
      {"two writers", "stale read", "broken promise", "missing transition", "deadlock", "endless messages"});
  std::string text =
      fmt::format("{}: {}: {}\n", table.label(), kFlaws[static_cast<std::size_t>(violation->flaw)], violation->what);
  for (std::size_t step = 0; step < trace.size(); ++step) {
    text += fmt::format("{:>4}. {}\n", step + 1, trace[step]);
  }
  return text;
}

}  // namespace nicsim::proto::eci
