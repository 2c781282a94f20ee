#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "workloads/flow_list.h"

namespace nicsim::workloads {
namespace {

using MatrixLine = sim::WordTable::Line;

/// A row as its ends in one word, and then a value for each key. `msg` may come without its number.
MatrixLine as_pairs(MatrixLine line) {
  std::vector<std::string>& words = line.words;
  while (words.size() > 1 && (words[0].ends_with("->") || words[1].starts_with("->"))) {
    words[0] += words[1];
    words.erase(words.begin() + 1);
  }
  if (const auto key = std::ranges::find(words, "msg");
      key != words.end() && (key + 1 == words.end() || !sim::WordTable::is_number(key[1]))) {
    words.emplace(key + 1, "0");
  }
  return line;
}

/// A connection matrix of Broadcom's htsim, or of the Ultra Ethernet Consortium's fork of it.
class Matrix {
 public:
  Matrix(const sim::WordTable& table, const FlowReading& reading, const NetworkFacts& network)
      : table_(table), reading_(reading) {
    list.dialect = reading.dialect.value_or(has_messages() ? Dialect::uet_htsim : Dialect::htsim);
    for (const MatrixLine& line : table.lines) {
      const std::string& word = line.words.front();
      if (word == "nodes" || word == "connections" || word == "triggers" || word == "failures") {
        headers_[word] = &line;
      } else if (word == "trigger") {
        read_trigger(line);
      } else if (word == "failure") {
        table.refuse(line,
                     "failures name the switches of htsim's own fat tree; remove them, and leave those links out of "
                     "network.links");
      } else if (!headers_.empty() || (line.begins_with_number() && line.text.find("->") != std::string::npos)) {
        read_flow(line);
      }
    }
    check_count("connections", list.flows.size());
    check_count("triggers", declared_);
    check_count("failures", 0);
    check_starts();
    check_unit_of_starts();
    check_nodes(table, list.flows, lines_, network,
                headers_.contains("nodes") ? table_.whole(*headers_.at("nodes"), 1, "the count", 1U << 30U) : 0);
    sim::refuse_if(reading.size_B && !has_unsized_flow_, "{}: the file gives the sizes; leave out -s", table.label);
  }

  FlowList list;

 private:
  /// Only the fork knows the word `msg`.
  [[nodiscard]] bool has_messages() const {
    return std::ranges::any_of(table_.lines, [](const MatrixLine& line) {
      return line.begins_with_number() && std::ranges::count(line.words, "msg") > 0;
    });
  }

  std::size_t trigger_in(const MatrixLine& line, std::size_t column) {
    const std::uint64_t id = table_.whole(line, column, "the trigger's id", 1ULL << 40U);
    const auto [found, is_new] = places_.emplace(id, list.triggers.size());
    if (is_new) {
      list.triggers.emplace_back();
      undeclared_.push_back(&line);
    }
    return found->second;
  }

  void read_trigger(const MatrixLine& line) {
    const auto column_after = [&](std::string_view word) {
      return static_cast<std::size_t>(std::ranges::find(line.words, word) - line.words.begin()) + 1;
    };
    const auto has = [&](std::string_view word) { return column_after(word) <= line.words.size(); };
    const std::size_t place = trigger_in(line, column_after("id"));
    table_.refuse_if(std::exchange(undeclared_[place], nullptr) == nullptr ||
                         !(has("oneshot") || has("multishot") || has("barrier")),
                     line, "write each trigger once, with its kind: oneshot, multishot, or barrier and a count");
    ++declared_;
    list.triggers[place].is_multishot = has("multishot");
    list.triggers[place].count =
        has("barrier") ? table_.whole(line, column_after("count"), "the barrier's count", 2 * kMostFlows) : 1;
  }

  [[nodiscard]] Flow read_ends(const MatrixLine& line) const {
    const std::string& word = line.words.front();
    const std::size_t arrow = word.find("->");
    table_.refuse_if(arrow == std::string::npos, line, "write a flow as in 0->1 start 0 size 1000");
    table_.refuse_if(list.flows.size() == kMostFlows, line, "a run takes at most {} flows; shorten the file",
                     kMostFlows);
    const MatrixLine ends{line.number, {word.substr(0, arrow), word.substr(arrow + 2)}};
    const auto from = static_cast<unsigned>(table_.whole(ends, 0, "the source", 1U << 30U));
    const auto to = static_cast<unsigned>(table_.whole(ends, 1, "the destination", 1U << 30U));
    table_.refuse_if(from == to, line, "the flow goes to its own source; change one");
    return {from, to, 0, sim::kNever};
  }

  // Broadcom's programs read picoseconds. The fork's read microseconds (uec.cpp:616 and roce.cpp:134, at 40ccb05).
  [[nodiscard]] sim::Time read_start(const MatrixLine& line, std::size_t column) const {
    using Span = std::chrono::duration<double, sim::Time::period>;
    const bool is_in_us = list.dialect == Dialect::uet_htsim;
    const Span unit = is_in_us ? Span(std::chrono::microseconds(1)) : Span(std::chrono::duration<int, std::pico>(1));
    const double start = table_.real(
        line, column, is_in_us ? "the start, in microseconds," : "the start, in picoseconds,", kLatestStart / unit);
    return std::chrono::round<sim::Time>(start * unit);
  }

  /// Rows with `msg` and the same id are messages of one connection.
  void join_connection(const MatrixLine& line, std::optional<std::uint64_t> id, bool is_message, Flow& flow) {
    table_.refuse_if(is_message && !id, line, "a message needs the id of its connection; add one, as in id 1 msg");
    const std::size_t first = id ? first_with_id_.emplace(*id, list.flows.size()).first->second : 0;
    if (!is_message || first == list.flows.size()) {
      return;
    }
    table_.refuse_if(list.flows[first].from != flow.from || list.flows[first].to != flow.to, line,
                     "connection {} joins other nodes in line {}; give this message another id", *id,
                     lines_[first]->number);
    flow.connection = first;
  }

  void read_flow(const MatrixLine& typed) {
    const MatrixLine line = as_pairs(typed);
    Flow flow = read_ends(line);
    bool is_triggered = false;
    std::optional<std::uint64_t> id;
    for (std::size_t column = 1; column < line.words.size(); column += 2) {
      const std::string& key = line.words[column];
      table_.refuse_if(column + 1 == line.words.size() || std::ranges::count(line.words, key) > 1, line,
                       "give '{:.40}' once, with a value", key);
      if (key == "size") {
        flow.size_B = table_.whole(line, column + 1, "the size", kLargestFlow_B);
      } else if (key == "start") {
        flow.start = read_start(line, column + 1);
      } else if (key == "id") {
        id = table_.whole(line, column + 1, "the id", 1ULL << 40U);
      } else if (key == "trigger") {
        is_triggered = true;
        const std::size_t place = trigger_in(line, column + 1);
        list.triggers[place].flows.push_back(list.flows.size());
      } else if (key == "send_done_trigger" || key == "recv_done_trigger") {
        flow.fires.push_back(trigger_in(line, column + 1));
      } else if (key != "msg" && key != "prio") {
        table_.refuse(line, fmt::format("'{:.40}' has no place here; write size, start or trigger, id, msg, prio, "
                                        "send_done_trigger or recv_done_trigger",
                                        key));
      }
    }
    has_unsized_flow_ = has_unsized_flow_ || flow.size_B == 0;
    flow.size_B = flow.size_B > 0 ? flow.size_B : reading_.size_B.value_or(0);
    table_.refuse_if(flow.size_B == 0, line, "the flow has no size, and so no end; give such flows one with -s");
    table_.refuse_if(is_triggered == (flow.start != sim::kNever), line, "give the flow either a start or a trigger");
    join_connection(line, id, std::ranges::count(line.words, "msg") > 0, flow);
    list.flows.push_back(std::move(flow));
    lines_.push_back(&typed);
  }

  /// With no dialect, the starts were read as picoseconds. That is sure only if microseconds give the same, or too
  /// late.
  void check_unit_of_starts() const {
    constexpr int kPicosecondsInMicrosecond = 1'000'000;
    const auto timed = [](const Flow& flow) { return flow.start == sim::kNever ? sim::Time{} : flow.start; };
    const sim::Time latest = timed(std::ranges::max(list.flows, {}, timed));
    if (reading_.dialect || list.dialect != Dialect::htsim || latest == sim::Time{} ||
        latest > kLatestStart / kPicosecondsInMicrosecond) {
      return;
    }
    const auto first = std::ranges::find_if(list.flows, [&](const Flow& flow) { return timed(flow) > sim::Time{}; });
    table_.refuse(*lines_[static_cast<std::size_t>(first - list.flows.begin())],
                  "the start fits two dialects; add --dialect htsim if it is in picoseconds, as Broadcom's htsim reads "
                  "it, or --dialect uet-htsim if it is in microseconds, as Ultra Ethernet's does");
  }

  void check_count(const std::string& name, std::size_t listed) const {
    const auto header = headers_.find(name);
    table_.refuse_if(name == "connections" && (header == headers_.end() || listed == 0), table_.lines.front(),
                     "a matrix needs a line such as Connections 1, and that many flows");
    if (header != headers_.end() && table_.whole(*header->second, 1, "the count", 1ULL << 40U) != listed) {
      table_.refuse(*header->second, fmt::format("the file lists {} {}; correct this count", listed, name));
    }
  }

  void check_starts() const {
    if (const auto use = std::ranges::find_if(undeclared_, [](const MatrixLine* line) { return line != nullptr; });
        use != undeclared_.end()) {
      table_.refuse(**use, "no line declares this trigger; add one, as in trigger id 1 oneshot");
    }
    std::vector<Trigger> triggers = list.triggers;
    std::vector<const MatrixLine*> waiting = lines_;
    std::vector<std::size_t> started;
    for (std::size_t place = 0; place < list.flows.size(); ++place) {
      if (list.flows[place].start != sim::kNever) {
        started.push_back(place);
      }
    }
    for (std::size_t i = 0; i < started.size(); ++i) {
      waiting[started[i]] = nullptr;
      for (const std::size_t trigger : list.flows[started[i]].fires) {
        std::ranges::copy(triggers[trigger].fire(), std::back_inserter(started));
      }
    }
    if (const auto stuck = std::ranges::find_if(waiting, [](const MatrixLine* line) { return line != nullptr; });
        stuck != waiting.end()) {
      table_.refuse(**stuck, "this flow would never start; let enough other flows fire its trigger");
    }
  }

  const sim::WordTable& table_;
  const FlowReading& reading_;
  std::map<std::string, const MatrixLine*> headers_;
  std::vector<const MatrixLine*> lines_;         // by flow
  std::map<std::uint64_t, std::size_t> places_;  // by the trigger's id
  /// By trigger: its first use, until it has been declared.
  std::vector<const MatrixLine*> undeclared_;
  std::size_t declared_ = 0;
  /// By the id of a connection: the place of its first flow.
  std::map<std::uint64_t, std::size_t> first_with_id_;
  bool has_unsized_flow_ = false;
};

}  // namespace

FlowList read_htsim(const sim::WordTable& table, const FlowReading& reading, const NetworkFacts& network) {
  return Matrix(table, reading, network).list;
}

}  // namespace nicsim::workloads
