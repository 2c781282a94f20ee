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
  sim::Scope scope_;
  sim::Clock clock_;
};

}  // namespace nicsim::attach
