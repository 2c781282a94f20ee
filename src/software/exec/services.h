#pragma once

#include "software/exec/session.h"

namespace nicsim::exec {

// What the simulator does for a call of a guest is an overload of `serve(Thread&, const Call&)`, which returns the
// call's Reply if it has one. It may wait, and fails by throwing a Failure.

template <class Call>
void Thread::answer(proto::ConstBytes message) {
  const auto call = proto::load<Call>(message);
  typename Call::Reply reply{};
  tail = message.subspan(std::min(sizeof call, message.size()));
  const int error = attempt(message, [&] {
    if constexpr (std::is_same_v<typename Call::Reply, guest::Nothing>) {
      serve(*this, call);
    } else {
      reply = serve(*this, call);
    }
  });
  send({reinterpret_cast<const std::uint8_t*>(&reply), sizeof reply}, error);
}

template <class... Group>
void Thread::answer_if_in(boost::mp11::mp_list<Group...> /*group*/, proto::ConstBytes message) {
  ((call_is<Group>() ? answer<Group>(message) : void()), ...);
}

/// Sleeps until the loop's inputs change or `has_news`, and then until the next of its looks.
void sleep_through(Thread& thread, const IdleLoop& loop, const std::function<bool()>& has_news, Thread::Wait wait);

}  // namespace nicsim::exec
