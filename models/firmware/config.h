#pragma once

#include "config/params.h"

namespace nicsim::firmware {

enum class Checks : std::uint8_t { stop, warn };

/// The NIC's processor. Cycles are those of its own clock.
struct Config : sim::Section {
  sim::Frequency clock = params.frequency({"clock", "250MHz", "10MHz..4GHz", assumed, "Clock of the NIC's processor"});
  std::uint32_t memory_B =
      params.size({"memory", "256KiB", "16KiB..64MiB", assumed, "The processor's local memory, for code and data"});
  sim::Cycles jump_cycles =
      params.cycles({"jump_cycles", "2", "0..100", assumed, "Cycles lost after a jump, a taken branch or a trap"});
  sim::Cycles load_cycles =
      params.cycles({"load_cycles", "1", "0..100", assumed, "Cycles lost if an instruction needs the load before it"});
  sim::Cycles multiply_cycles =
      params.cycles({"multiply_cycles", "2", "0..100", assumed, "Extra cycles of a multiplication"});
  sim::Cycles divide_cycles = params.cycles({"divide_cycles", "32", "0..100", assumed, "Extra cycles of a division"});
  sim::Cycles bus_cycles =
      params.cycles({"bus_cycles", "2", "0..1000", assumed, "Cycles through the bridge to the registers, each way"});
  bool sees_packets = params.flag({"sees_packets", "false", "false|true", assumed,
                                   "Each received packet with payload waits for firmware's verdict"});
  Checks checks = params.choice<Checks>(
      {"checks", "stop", "stop|warn", assumed, "Whether a failed bring-up check stops the run or only warns"});
  sim::Time stall_time = params.time(
      {"stall_time", "100ms", "1us..3600s", assumed, "A run fails when work has waited for firmware this long"});
};

}  // namespace nicsim::firmware
