#include "systems/eci/formats/line_world.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace nicsim::proto::eci {

/// Makes one move.
class LineWorld::Player {
 public:
  Player(LineWorld& world, const Table& table, Outcome& outcome) : world_(world), table_(table), outcome_(outcome) {}

  void make(const Move& move) {
    using enum Move::Kind;
    if (move.kind == deliver) {
      world_.in_flight_.erase(std::ranges::find(world_.in_flight_, Token{move.event, move.is_newest}));
      arrive({move.event, move.is_newest});
    } else if (move.kind == ask) {
      tell("the application sends {}", name(move.event));
      world_.asked_ = move.event;
      world_.is_locked_ = world_.is_locked_ && move.event != Event::ul;
      send(move.event);
    } else if (move.kind == evict || move.kind == downgrade) {
      tell("the CPU {} the line", move.kind == evict ? "evicts" : "cleans");
      send_from_cpu(move.kind == evict ? cpu_.evict() : cpu_.downgrade());
    } else if (move.kind == load ? cpu_.may_read() : cpu_.may_write()) {
      tell("the CPU hits");
      access(move.kind);
    } else {
      tell("the CPU misses on a {}", move.kind == load ? "load" : move.kind == store ? "store" : "prefetch");
      world_.access_ = move.kind;
      send_from_cpu(cpu_.request(move.kind != load));
    }
    world_.cpu_is_newest_ = world_.cpu_is_newest_ && cpu_.may_read();
    if (world_.is_locked_ && cpu_.may_read()) {
      fail(cpu_.may_write() ? Flaw::two_writers : Flaw::broken_promise,
           "the CPU has the line while the application holds its lock");
    }
    std::ranges::sort(world_.in_flight_);
  }

 private:
  template <class... Values>
  void tell(fmt::format_string<Values...> format, Values&&... values) {
    if (outcome_.story) {
      *outcome_.story += fmt::format(format, std::forward<Values>(values)...);
    }
  }

  void fail(Flaw flaw, std::string what) {
    if (!outcome_.violation) {
      outcome_.violation = {flaw, std::move(what)};
    }
  }

  void send(Event event, bool is_newest = false) {
    if (world_.in_flight_.size() == kMostInFlight) {
      fail(Flaw::endless_messages, fmt::format("more than {} messages for one line are on their way", kMostInFlight));
    } else {
      world_.in_flight_.push_back({event, is_newest});
    }
  }

  void send_from_cpu(Event event) {
    tell(", sends {}", name(event));
    send(event, is_write_back(event) && world_.cpu_is_newest_);
  }

  void outdate_all_copies() {
    world_.cpu_is_newest_ = world_.memory_is_newest_ = false;
    for (Token& token : world_.in_flight_) {
      token.is_newest = token.is_newest && token.event == Event::rdda && world_.asked_ == Event::lr;
    }
  }

  // A store changes a part of the line, so it too must find the newest data.
  void access(Move::Kind kind) {
    if (kind == Move::Kind::claim) {
      return;
    }
    tell(", {}", kind == Move::Kind::load ? "loads" : "stores");
    if (!world_.cpu_is_newest_) {
      fail(Flaw::stale_read, "the CPU uses a copy that lacks the last write");
    }
    if (kind == Move::Kind::store) {
      outdate_all_copies();
      cpu_.store();
      world_.cpu_is_newest_ = true;
    }
  }

  void arrive(Token token) {
    if (is_grant(token.event) || is_forward(token.event)) {
      reach_cpu(token);
    } else if (token.event == Event::read) {
      tell("memory reads");
      send(Event::rdda, world_.memory_is_newest_);
    } else if (token.event == Event::write) {
      tell("memory writes the CPU's data");
      world_.memory_is_newest_ = token.is_newest;
      send(Event::wdda);
    } else if (token.event == kLocalWrite) {
      write_locally();
    } else {
      reach_directory(token);
    }
  }

  void write_locally() {
    tell("memory writes the application's data");
    if (cpu_.may_write()) {
      fail(Flaw::two_writers, "the application writes while the CPU may write too");
    } else if (!world_.memory_is_newest_) {
      fail(Flaw::stale_read, "the application writes into a line that lacks the CPU's last store");
    } else if (world_.asked_ != Event::lw || world_.has_written_) {
      fail(Flaw::broken_promise, "one LW is written twice");
    }
    outdate_all_copies();
    world_.memory_is_newest_ = world_.has_written_ = true;
    send(Event::wdda);
  }

  void reach_cpu(Token token) {
    tell("the CPU takes {}", name(token.event));
    if (!cpu_.accepts(token.event)) {
      fail(Flaw::missing_transition,
           fmt::format("the CPU has no transition for {} in its state {}", name(token.event), cpu_.state_name()));
    } else if (is_forward(token.event)) {
      send_from_cpu(cpu_.answer(token.event));
    } else {
      cpu_.take_grant(token.event);
      world_.cpu_is_newest_ = grants_data(token.event) ? token.is_newest : world_.cpu_is_newest_;
      access(std::exchange(world_.access_, Move::Kind::load));
      if (const std::optional victim = cpu_.pay_victim()) {
        send_from_cpu(*victim);
      }
    }
  }

  void reach_directory(Token token) {
    const Table::Steps steps = table_.present(world_.entry_, token.event);
    outcome_.has_stalled = steps.empty();
    for (const Table::Step& step : steps) {
      tell("{} {}", &step == steps.data() ? "the directory takes" : "; then the waiting", name(step.event));
      if (step.row == nullptr) {
        fail(Flaw::missing_transition,
             fmt::format("no row says what {} does in {}", name(step.event), table_.name(step.state)));
        return;
      }
      tell(" by line {}", step.row->line);
      for (const Event action : step.row->actions) {
        tell(", {}", name(action));
        act(action, step.event, token.is_newest);
      }
      if (step.event == Event::ul) {
        world_.asked_.reset();
      }
    }
  }

  void act(Event action, Event cause, bool is_newest) {
    if (action == Event::ack) {
      acknowledge(cause == Event::rdda && is_newest);
    } else if (action == Event::write && cause == Event::lw) {
      send(kLocalWrite);
    } else if (action != Event::wait) {
      send(action, is_newest && (action == Event::write || grants_data(action)));
    }
  }

  void acknowledge(bool has_newest_data) {
    const std::optional asked = std::exchange(world_.asked_, std::nullopt);
    const bool is_taken = asked && !world_.entry_.waiting && std::ranges::count(world_.in_flight_, Token{*asked}) == 0;
    if (!is_taken || asked == Event::ul) {
      fail(Flaw::broken_promise, "ack answers no request that the directory has taken");
    } else if (asked == Event::lr) {
      if (!has_newest_data) {
        fail(Flaw::stale_read, "LR is answered without the last write");
      }
    } else if (asked == Event::lw) {
      if (!std::exchange(world_.has_written_, false)) {
        fail(Flaw::broken_promise, "LW is answered before memory has its data");
      }
    } else if (asked == Event::ll && cpu_.may_write()) {
      fail(Flaw::two_writers, "the application gets the lock while the CPU may write");
    } else if (asked == Event::lc ? cpu_.may_write() : cpu_.may_read()) {
      fail(Flaw::broken_promise, fmt::format("{} is answered while the CPU is in {}", name(*asked), cpu_.state_name()));
    } else if (!world_.memory_is_newest_) {
      fail(Flaw::broken_promise, fmt::format("{} is answered before memory has the CPU's last store", name(*asked)));
    }
    world_.is_locked_ = world_.is_locked_ || asked == Event::ll;
  }

  LineWorld& world_;
  CpuLine& cpu_ = world_.cpu_;
  const Table& table_;
  Outcome& outcome_;
};

void LineWorld::make(const Move& move, const Table& table, Outcome& outcome) {
  Player(*this, table, outcome).make(move);
}

std::vector<LineWorld::Move> LineWorld::moves() const {
  using enum Move::Kind;
  std::vector<Move> all;
  for (const Token& token : in_flight_) {
    all.push_back({deliver, token.event, token.is_newest});
  }
  if (!cpu_.awaits_grant()) {
    all.insert(all.end(), {{load}, {store}, {claim}});
    if (cpu_.may_read()) {
      all.push_back({evict});
    }
    if (cpu_.may_write()) {
      all.push_back({downgrade});
    }
  } else if (cpu_.may_read()) {
    all.push_back({load});
  }
  if (!asked_) {
    for (const Event event : {Event::lc, Event::lci, Event::lr, Event::lw, is_locked_ ? Event::ul : Event::ll}) {
      all.push_back({ask, event});
    }
  }
  return all;
}

std::string LineWorld::open_business(const Table& table) const {
  const std::string& state = table.name(entry_.state);
  if (asked_) {
    return fmt::format("the application's {} never ends, with the directory in {}", name(*asked_), state);
  }
  if (cpu_.awaits_grant()) {
    return fmt::format("the CPU never gets its grant, with the directory in {}", state);
  }
  return in_flight_.empty() && !is_locked_
             ? fmt::format("nobody has the line, but it stays in {} and keeps its way", state)
             : fmt::format("the line never comes to rest from {}", state);
}

std::string LineWorld::summary(const Table& table) const {
  std::string text = fmt::format("CPU {}, directory {}", cpu_.state_name(), table.name(entry_.state));
  for (const Token& token : in_flight_) {
    text += &token == in_flight_.data() ? ", on the way: " : " ";
    text += name(token.event == kLocalWrite ? Event::write : token.event);
  }
  return text;
}

LineWorld::Key LineWorld::key() const {
  const auto code = [](std::optional<Event> event) {
    return static_cast<std::uint8_t>(event ? static_cast<unsigned>(*event) + 1 : 0);
  };
  const auto cpu = std::bit_cast<std::array<std::uint8_t, 2>>(cpu_);
  Key key{cpu[0],
          cpu[1],
          static_cast<std::uint8_t>(access_),
          cpu_is_newest_,
          memory_is_newest_,
          static_cast<std::uint8_t>(entry_.state),
          code(entry_.waiting),
          code(asked_),
          has_written_,
          is_locked_};
  std::ranges::transform(in_flight_, key.end() - kMostInFlight, [&](const Token& token) {
    return static_cast<std::uint8_t>((2 * code(token.event)) + (token.is_newest ? 1 : 0));
  });
  return key;
}

}  // namespace nicsim::proto::eci
