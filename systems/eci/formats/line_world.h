#pragma once

#include <string>
#include <vector>

#include "systems/eci/formats/cpu_line.h"
#include "systems/eci/formats/table.h"

namespace nicsim::proto::eci {

enum class Flaw : std::uint8_t {
  two_writers,
  stale_read,
  /// An `ack` for something that has not been done, or a copy in the CPU under a lock.
  broken_promise,
  missing_transition,
  deadlock,
  endless_messages,
};

struct Violation {
  Flaw flaw{};
  std::string what;
};

/// One line as a whole: the CPU, the directory, memory, one application, and all that is on its way between them, in
/// no order. Of a copy of the data it knows only whether that is the newest.
class LineWorld {
 public:
  static constexpr std::size_t kMostInFlight = 10;

  struct Move {
    /// `claim` asks for the line as for a store, and stores nothing. `ask` is the application's.
    enum class Kind : std::uint8_t { load, store, claim, evict, downgrade, ask, deliver };
    Kind kind{};
    Event event{};
    bool is_newest = false;

    /// The move will happen without anybody wanting something new.
    [[nodiscard]] bool is_due() const { return kind == Kind::deliver || event == Event::ul; }
  };

  /// What a move has done.
  struct Outcome {
    bool has_stalled = false;
    std::optional<Violation> violation;
    /// If the caller sets this, the move is told here in words.
    std::optional<std::string> story;
  };

  [[nodiscard]] std::vector<Move> moves() const;
  void make(const Move& move, const Table& table, Outcome& outcome);

  /// Nobody waits for anything, and nothing is locked.
  /// A line that nobody has must give its way back, or its set would fill up for good.
  [[nodiscard]] bool is_at_rest() const {
    return in_flight_.empty() && !asked_ && !is_locked_ && !cpu_.awaits_grant() &&
           (cpu_.may_read() || !entry_.needs_way());
  }
  /// What is open, for a world that cannot come to rest.
  [[nodiscard]] std::string open_business(const Table& table) const;
  [[nodiscard]] std::string summary(const Table& table) const;

  using Key = std::array<std::uint8_t, 10 + kMostInFlight>;
  [[nodiscard]] Key key() const;

 private:
  class Player;

  /// A `write` of the application's data counts as `ack` here, since that is no message.
  static constexpr Event kLocalWrite = Event::ack;

  struct Token {
    Event event{};
    bool is_newest = false;
    friend auto operator<=>(const Token&, const Token&) = default;
  };

  CpuLine cpu_;
  /// The access that awaits a grant.
  Move::Kind access_ = Move::Kind::load;
  bool cpu_is_newest_ = false;
  bool memory_is_newest_ = true;
  Entry entry_;
  /// The application has one request for a line at a time.
  std::optional<Event> asked_;
  bool has_written_ = false;
  bool is_locked_ = false;
  /// The messages on their way, sorted. An RDDA stays the newest if it was so when memory was read for the application.
  boost::container::static_vector<Token, kMostInFlight> in_flight_;
};

}  // namespace nicsim::proto::eci
