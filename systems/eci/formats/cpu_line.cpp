#include "systems/eci/formats/cpu_line.h"

#include <utility>

namespace nicsim::proto::eci {

Event CpuLine::request(bool is_for_store) {
  if (state_ == State::shared) {
    state_ = State::upgrading;
    return Event::r23;
  }
  state_ = is_for_store ? State::to_exclusive : State::to_shared;
  return is_for_store ? Event::r13 : Event::r12;
}

bool CpuLine::accepts(Event event) const {
  switch (event) {
    case Event::ra2d:
      return state_ == State::to_shared;
    case Event::ra3:
      return state_ == State::upgrading;
    case Event::ra3d:
      return awaits_grant();
    case Event::f21:
      return !may_write();
    default:
      return is_forward(event);
  }
}

Event CpuLine::answer(Event forward) {
  const bool may_keep = forward == Event::f32;
  if (may_write()) {
    const bool is_dirty = std::exchange(state_, may_keep ? State::shared : State::invalid) == State::modified;
    if (may_keep) {
      return is_dirty ? Event::a32d : Event::a32;
    }
    return is_dirty ? Event::a31d : Event::a31;
  }
  if (state_ == State::shared && !may_keep) {
    state_ = State::invalid;
    return Event::a21;
  }
  // The home sends F21 only before it has seen the upgrade, which it will then grant with data.
  if (state_ == State::upgrading && forward == Event::f21) {
    state_ = State::to_exclusive;
    return Event::a21;
  }
  owes_victim_ = awaits_grant();
  return may_read() ? Event::a22 : Event::a11;
}

}  // namespace nicsim::proto::eci
