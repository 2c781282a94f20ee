#pragma once

#include "models/memory/config.h"
#include "systems/accl/formats/plan.h"

namespace nicsim::accl {

/// The datapath has 512 bits.
inline constexpr std::uint32_t kBeat_B = 64;

struct Config : sim::Section {
  sim::Frequency clock =
      params.frequency({"clock", "250MHz", "10MHz..4GHz", assumed, "Clock of the controller and the data mover"});
  sim::Cycles call_cycles =
      params.cycles({"call_cycles", "100", "1..100000", assumed, "The controller's cycles to take a call"});
  sim::Cycles move_cycles = params.cycles({"move_cycles", "50", "1..100000", assumed, "Cycles to issue one move"});
  sim::Cycles datapath_cycles =
      params.cycles({"datapath_cycles", "16", "1..100000", assumed, "Latency of the data mover and its adder"});
  std::uint32_t chunk_B = params.size(
      {"chunk", "4KiB", "256|512|1024|2048|4096|8192", assumed, "What the data mover reads, sums and sends at once"});
  std::uint32_t buffer_B = params.size(
      {"buffer", "256KiB", "64KiB..16MiB", assumed, "Holds chunks from their first read until they are delivered"});

  proto::accl::Tuning tuning{
      params.size({"eager_limit", "1KiB", "0..1GiB", spec, "A longer message goes by rendezvous"}),
      params.count({"rx_buffers", "16", "4..1024", spec, "Eager buffers for each peer"}),
      params.size({"rx_buffer_size", "1KiB", "64|128|256|512|1024|2048|4096|8192", spec,
                   "Size of each eager buffer, and so of an eager segment"}),
      params.size({"segment", "64KiB", "1KiB..1MiB", assumed, "What one rendezvous moves; a multiple of 64"}),
      params.count({"window", "16", "4..256", assumed, "Steps that may be open at once"})};

  /// The HBM2 of a U280.
  memory::Config memory{params.child("memory"), {"150ns", "3686.4Gbps", "512", "1KiB", "3.9us"}};

  void check() const {
    memory.check();
    if (tuning.segment_B % kBeat_B != 0) {
      params.refuse("segment", "give a multiple of 64, such as 64KiB");
    }
  }
};

}  // namespace nicsim::accl
