#pragma once

#include <boost/container/static_vector.hpp>
#include <optional>
#include <string>
#include <vector>

#include "systems/eci/formats/events.h"

namespace nicsim::proto::eci {

/// A state of the table. A line in `absent`, which a table calls I, takes no way of the directory.
enum class State : std::uint8_t { absent };

/// What the directory keeps for a line.
struct Entry {
  State state = State::absent;
  /// The application's request that a row has told to wait.
  std::optional<Event> waiting;

  [[nodiscard]] bool needs_way() const { return state != State::absent || waiting; }
};

/// The directory's protocol: for a state and an event, the next state and the actions.
class Table {
 public:
  static constexpr std::size_t kMostStates = 250;
  static constexpr std::size_t kMostActions = 4;
  static constexpr std::size_t kMostFile_MiB = 1;

  struct Row {
    /// The row's line in the file.
    std::size_t line = 0;
    bool stalls = false;
    State next{};
    boost::container::static_vector<Event, kMostActions> actions{};
  };

  /// `label` names the text in messages. Throws an InputError.
  Table(std::string_view text, std::string label);

  struct Step {
    State state{};
    Event event{};
    /// Null if the table has no row for this state and event.
    const Row* row = nullptr;
  };
  /// An event that stalls gives no step. A second step is that of a waiting request, which is tried after each event.
  using Steps = boost::container::static_vector<Step, 2>;

  /// Moves the entry on. The caller carries out the actions.
  Steps present(Entry& entry, Event event) const;

  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] const std::string& name(State state) const { return names_[static_cast<std::size_t>(state)]; }
  [[nodiscard]] std::size_t states() const { return names_.size(); }
  /// The pairs of a state and an event that do not stall.
  [[nodiscard]] std::size_t transitions() const;

 private:
  class Reader;

  void take(Entry& entry, Event event, Steps& steps) const;

  std::string label_;
  std::vector<std::string> names_{"I"};
  std::vector<std::array<std::optional<Row>, kInputs>> rows_;
};

}  // namespace nicsim::proto::eci
