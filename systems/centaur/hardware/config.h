#pragma once

#include "models/slot/config.h"
#include "models/slot/kernel_list.h"

namespace nicsim::centaur {

struct Config : sim::Section {
  /// The operator of each slot.
  std::vector<slot::NamedKernel> operators;
  /// A slot has one FThread at a time.
  slot::Config slot{.params = params.child("slot"), .calls = 1};
  std::uint32_t batch = params.count({"batch", "16", "1..1024", spec, "Lines that a slot reads, or writes, in a turn"});
  std::uint32_t read_tags = params.count({"read_tags", "64", "1..1024", spec, "Lines that are being read"});
  std::uint32_t write_tags = params.count({"write_tags", "64", "1..1024", spec, "Lines that are being written"});
  sim::Cycles poll_cycles =
      params.cycles({"poll_cycles", "40", "1..10000", assumed, "Cycles from one poll's answer to the next poll"});
  sim::Time join_interval =
      params.time({"join_interval", "200ns", "20ns..1ms", spec, "Software sleeps this long between looks at a line"});
};

}  // namespace nicsim::centaur
