#pragma once

#include <deque>
#include <vector>

#include "sim/address.h"
#include "sim/memory_socket.h"

namespace nicsim::sim {

/// An address decoder with no delay. A target sees offsets into its range.
class Router : public sc_core::sc_module {
 public:
  Router(const sc_core::sc_module_name& name, Calendar& calendar, std::vector<AddressRange> ranges);

  MemoryTarget in;
  /// One for each range, in the same order.
  std::deque<MemoryInitiator> out;

 private:
  MemoryInitiator* decode(Payload& payload);

  std::vector<AddressRange> ranges_;
};

}  // namespace nicsim::sim
