#pragma once

#include <optional>
#include <utility>

#include "systems/eci/formats/events.h"

namespace nicsim::proto::eci {

/// The CPU's side of one line whose home is the FPGA. Calls return the message that they send.
///
/// A forward that finds the CPU waiting for a grant may be for the copy that it gave up before, or may have overtaken
/// that grant. The CPU cannot tell, so it answers at once with A11 or A22, and gives the line up after one access.
/// Either way, those two answers promise the home a victim.
class CpuLine {
 public:
  enum class State : std::uint8_t { invalid, shared, exclusive, modified, to_shared, to_exclusive, upgrading };

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] std::string_view state_name() const {
    constexpr auto kNames = std::to_array<std::string_view>({"I", "S", "E", "M", "I>S", "I>E", "S>E"});
    return kNames[static_cast<std::size_t>(state_)];
  }
  [[nodiscard]] bool awaits_grant() const { return state_ >= State::to_shared; }
  [[nodiscard]] bool may_write() const { return state_ == State::exclusive || state_ == State::modified; }
  [[nodiscard]] bool may_read() const { return may_write() || state_ == State::shared || state_ == State::upgrading; }

  /// Begins a miss. No grant may be awaited.
  Event request(bool is_for_store);
  void store() { state_ = State::modified; }
  /// Gives up a line that the CPU may read. No grant may be awaited.
  Event evict() {
    const State before = std::exchange(state_, State::invalid);
    return before == State::shared ? Event::v21 : before == State::modified ? Event::v31d : Event::v31;
  }
  /// Keeps a shared copy of a line that it may write.
  Event downgrade() { return std::exchange(state_, State::shared) == State::modified ? Event::v32d : Event::v32; }

  /// Whether a grant or a forward makes sense in this state.
  [[nodiscard]] bool accepts(Event event) const;
  Event answer(Event forward);
  /// The access that asked for the grant comes next, and then `pay_victim`.
  void take_grant(Event grant) { state_ = grant == Event::ra2d ? State::shared : State::exclusive; }
  std::optional<Event> pay_victim() {
    return std::exchange(owes_victim_, false) ? std::optional(evict()) : std::nullopt;
  }

 private:
  State state_ = State::invalid;
  bool owes_victim_ = false;
};

}  // namespace nicsim::proto::eci
