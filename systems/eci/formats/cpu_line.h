#pragma once

#include <optional>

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
  [[nodiscard]] std::string_view state_name() const;
  [[nodiscard]] bool awaits_grant() const { return state_ >= State::to_shared; }
  [[nodiscard]] bool may_write() const { return state_ == State::exclusive || state_ == State::modified; }
  [[nodiscard]] bool may_read() const { return may_write() || state_ == State::shared || state_ == State::upgrading; }

  /// Begins a miss. No grant may be awaited.
  Event request(bool is_for_store);
  void store() { state_ = State::modified; }
  /// Gives up a line that the CPU may read. No grant may be awaited.
  Event evict();
  /// Keeps a shared copy of a line that it may write.
  Event downgrade();

  /// Whether a grant or a forward makes sense in this state.
  [[nodiscard]] bool accepts(Event event) const;
  Event answer(Event forward);
  /// The access that asked for the grant comes next, and then `pay_victim`.
  void take_grant(Event grant);
  std::optional<Event> pay_victim();

 private:
  State state_ = State::invalid;
  bool owes_victim_ = false;
};

}  // namespace nicsim::proto::eci
