#pragma once

#include "sim/clock.h"
#include "sim/memory_socket.h"
#include "sim/simulation.h"

namespace nicsim::attach {

/// The base of a block at one end of a host link. Such a block has sockets, so construct it inside a module.
class Clocked {
 public:
  Clocked(sim::Scope scope, const sim::Clock& clock) : scope_(std::move(scope)), clock_(clock) {}

 protected:
  /// Makes a socket that answers no debug access.
  [[nodiscard]] sim::MemoryTarget make_target(const char* name, sim::PayloadHandler on_request) const {
    return {name, scope_.calendar(), std::move(on_request), [](sim::Payload& /*payload*/) { return 0U; }};
  }

  sim::Scope scope_;
  sim::Clock clock_;
};

}  // namespace nicsim::attach
