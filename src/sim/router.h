#pragma once

#include <deque>
#include <vector>

#include "sim/address.h"
#include "sim/memory_socket.h"

namespace nicsim::sim {

/// An address decoder with no delay. A target sees offsets into its range.
class Router : public sc_core::sc_module {
 public:
  Router(const sc_core::sc_module_name& name, Calendar& calendar, const std::vector<AddressRange>& ranges);

  MemoryTarget in;
  /// One socket for each range, in the same order.
  std::deque<MemoryInitiator> out;

  // Call these while a module is being constructed.
  MemoryInitiator& add_range(AddressRange range);
  /// Adds a socket for one more initiator.
  MemoryTarget& add_input();

 private:
  MemoryInitiator* decode(Payload& payload);
  void route(Payload& payload, Time at);
  unsigned debug(Payload& payload) {
    MemoryInitiator* socket = decode(payload);
    return socket != nullptr ? socket->debug(payload) : 0;
  }
  void respond(Payload& payload, Time at);

  Calendar& calendar_;
  std::deque<MemoryTarget> further_inputs_;
  /// The unanswered requests that came through `further_inputs_`, each with its socket.
  std::vector<std::pair<const Payload*, MemoryTarget*>> origins_;
  std::vector<AddressRange> ranges_;
};

}  // namespace nicsim::sim
