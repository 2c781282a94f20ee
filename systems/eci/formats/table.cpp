#include "systems/eci/formats/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <span>

#include "config/quantity.h"
#include "config/word_table.h"

namespace nicsim::proto::eci {
namespace {

using TextLine = sim::WordTable::Line;

constexpr std::string_view kOtherRequests = "other";

std::optional<Event> event_named(const std::string& word) {
  const auto* found = std::ranges::find(kEventNames, word, [](std::string_view name) { return sim::normalised(name); });
  return found != kEventNames.end() ? std::optional(static_cast<Event>(found - kEventNames.begin())) : std::nullopt;
}

bool is_heading(const TextLine& line) {
  const std::size_t first = line.words.size() > 2 && line.words[0] == "current" ? 1 : 0;
  return line.words.size() > 1 && line.words[first].starts_with("state") && line.words[first + 1].starts_with("event");
}

/// Why an action cannot follow an event, if it cannot.
std::string_view objection(Event event, Event action) {
  if (grants_data(action) && event != Event::rdda) {
    return "it needs the line's data; use read, and grant on RDDA";
  }
  if (action == Event::write && !is_write_back(event) && event != Event::lw) {
    return "that event brings no data; write on V31d, V32d, A31d, A32d or LW";
  }
  if (action == Event::wait && (!is_local(event) || event == Event::ul)) {
    return "only LC, LCI, LL, LR and LW can wait; let another request stall";
  }
  return {};
}

}  // namespace

class Table::Reader {
 public:
  Reader(Table& table, std::string_view text) : table_(table), text_(text, table.label_) {}

  void read() {
    drop_title();
    name_states();
    for (const bool takes_others : {false, true}) {
      for (const TextLine& line : text_.lines) {
        if ((line.words[1] == kOtherRequests) == takes_others) {
          add(line);
        }
      }
    }
  }

 private:
  void drop_title() {
    std::vector<TextLine>& lines = text_.lines;
    if (const auto heading = std::ranges::find_if(lines, is_heading); heading != lines.end()) {
      // A heading that has been sorted or repeated among the rows has no title above it.
      const auto is_row = [](const TextLine& line) {
        return line.words.size() > 2 &&
               (line.words[1] == kOtherRequests || line.words[1].find('/') < 5 || event_named(line.words[1]));
      };
      text_.refuse_if(heading + 1 == lines.end() && std::none_of(lines.begin(), heading, is_row), *heading,
                      "no row follows the heading; 'nicsim protocol --print' gives a table to start from");
      lines.erase(lines.begin(), std::find_if(lines.begin(), heading, is_row));
      std::erase_if(lines, is_heading);
    }
  }

  void name_states() {
    std::vector<std::string>& names = table_.names_;
    bool has_absent = false;
    for (const TextLine& line : text_.lines) {
      text_.refuse_if(line.words.size() < 3, line,
                      "a row is STATE EVENT NEXT [ACTION...], or STATE EVENT stall. Begin a remark with #, or put a "
                      "title above the heading 'state event next actions'");
      const std::string name = boost::to_upper_copy(line.words[0]);
      has_absent = has_absent || name == names.front();
      if (std::ranges::count(names, name) == 0) {
        names.push_back(name);
      }
      text_.refuse_if(names.size() > kMostStates, line, "a table may have {} states; merge some", kMostStates);
    }
    sim::refuse_if(!has_absent, "{}:1: no row is for the state I, in which every line begins; add its rows",
                   table_.label_);
    table_.rows_.resize(names.size());
  }

  [[nodiscard]] State state(const TextLine& line, std::size_t column) const {
    const std::string name = boost::to_upper_copy(line.words[column]);
    const auto found = std::ranges::find(table_.names_, name);
    text_.refuse_if(found == table_.names_.end(), line,
                    "no row is for the state '{:.40}'; correct the name, or add its rows", name);
    return static_cast<State>(found - table_.names_.begin());
  }

  [[nodiscard]] Event word(const TextLine& line, const std::string& text, bool is_action) const {
    const std::optional event = event_named(text);
    if (!event || (*event >= Event::ra2d) != is_action) {
      const std::span<const std::string_view> all = kEventNames;
      text_.refuse(line, fmt::format("'{:.40}' is no {}; choose from {}{}", text, is_action ? "action" : "event",
                                     fmt::join(is_action ? all.subspan(kInputs) : all.first(kInputs), ", "),
                                     is_action ? "" : ", other"));
    }
    return *event;
  }

  [[nodiscard]] Row row(const TextLine& line) const {
    const std::span actions = std::span(line.words).subspan(3);
    if (line.words[2] == "stall") {
      text_.refuse_if(!actions.empty(), line,
                      "a row that stalls has no actions; remove them, or begin a remark with #");
      return {line.number, true};
    }
    Row made{line.number, false, state(line, 2)};
    for (const std::string& text : actions) {
      const Event action = word(line, text, true);
      text_.refuse_if(made.actions.size() == kMostActions, line,
                      "a row may have {} actions; spread them over more states", kMostActions);
      made.actions.push_back(action);
    }
    return made;
  }

  void check(const TextLine& line, State from, Event event, const Row& made) const {
    text_.refuse_if(made.stalls && !is_request(event), line,
                    "{} may not stall, since what it waits for could be queued behind it; take it "
                    "into a state of its own",
                    eci::name(event));
    text_.refuse_if(from == State::absent && !is_request(event) && made.next != State::absent, line,
                    "{} cannot wait for a free way, so it may not lead out of I; let the request "
                    "before it do so",
                    eci::name(event));
    for (const Event action : made.actions) {
      const std::string_view why = objection(event, action);
      text_.refuse_if(!why.empty(), line, "{} cannot follow {}: {}", eci::name(action), eci::name(event), why);
    }
  }

  void add(const TextLine& line) {
    const State from = state(line, 0);
    auto& rows = table_.rows_[static_cast<std::size_t>(from)];
    std::vector<Event> events;
    if (line.words[1] != kOtherRequests) {
      for (const std::string& text : sim::split(line.words[1], '/')) {
        events.push_back(word(line, text, false));
      }
    } else {
      text_.refuse_if(line.words[2] != "stall", line,
                      "the other requests can only stall; name the events that lead somewhere");
      for (std::size_t i = 0; is_request(static_cast<Event>(i)); ++i) {
        if (!rows[i]) {
          events.push_back(static_cast<Event>(i));
        }
      }
    }
    const Row made = row(line);
    for (const Event event : events) {
      std::optional<Row>& place = rows[static_cast<std::size_t>(event)];
      if (place) {
        text_.refuse(line, fmt::format("line {} already says what {} does in {}; remove one of the two", place->line,
                                       eci::name(event), table_.name(from)));
      }
      check(line, from, event, made);
      place = made;
    }
  }

  Table& table_;
  sim::WordTable text_;
};

Table::Table(std::string_view text, std::string label) : label_(std::move(label)) { Reader(*this, text).read(); }

std::size_t Table::transitions() const {
  std::size_t count = 0;
  for (const auto& rows : rows_) {
    count += static_cast<std::size_t>(std::ranges::count_if(rows, [](const auto& row) { return row && !row->stalls; }));
  }
  return count;
}

void Table::take(Entry& entry, Event event, Steps& steps) const {
  const std::optional<Row>& row = rows_[static_cast<std::size_t>(entry.state)][static_cast<std::size_t>(event)];
  if (row && row->stalls) {
    return;
  }
  steps.push_back({entry.state, event, row ? &*row : nullptr});
  if (row) {
    entry.state = row->next;
    if (is_local(event)) {
      entry.waiting = std::ranges::count(row->actions, Event::wait) > 0 ? std::optional(event) : std::nullopt;
    }
  }
}

Table::Steps Table::present(Entry& entry, Event event) const {
  Steps steps;
  take(entry, event, steps);
  if (!steps.empty() && steps.front().row != nullptr && !is_local(event) && entry.waiting) {
    take(entry, *entry.waiting, steps);
  }
  return steps;
}

}  // namespace nicsim::proto::eci
