#pragma once

#include "config/params.h"

namespace nicsim::slot {

struct Config {
  using enum sim::Origin;
  sim::Params params;

  sim::Frequency clock =
      params.frequency({"clock", "250MHz", "1MHz..4GHz", assumed, "Clock of the kernels, whose streams have 512 bits"});
  std::uint32_t calls = params.count({"calls", "16", "1..256", assumed, "Calls that a slot holds until they return"});
  std::uint32_t fifo_depth =
      params.count({"fifo_depth", "32", "2..4096", assumed, "Depth of each output FIFO, besides the pipeline"});
  std::uint32_t burst_B =
      params.size({"burst", "4KiB", "64|128|256|512|1024|2048|4096", assumed, "The longest DMA of a slot"});
  std::uint32_t read_buffer_B = params.size(
      {"read_buffer", "64KiB", "4KiB..4MiB", assumed, "Each port's room for data that is asked for and not taken"});
  std::uint32_t write_bursts =
      params.count({"write_bursts", "16", "1..1024", assumed, "Each port's DMA writes that have no reply yet"});
};

}  // namespace nicsim::slot
