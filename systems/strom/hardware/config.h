#pragma once

#include "config/params.h"

namespace nicsim::strom {

struct Config : sim::Section {
  std::uint32_t calls = params.count(
      {"calls", "256", "1..65536", assumed, "RPCs of a slot whose return has no ACK yet. Further ones get an RNR NAK"});
  std::uint32_t send_buffer_B = params.size(
      {"send_buffer", "128KiB", "8KiB..64MiB", assumed, "Each slot's room for what its kernel sent, until the ACK"});
  std::uint32_t write_B =
      params.size({"write_size", "4KiB", "64..8KiB", assumed, "The longest RDMA WRITE that a slot makes"});

  void check() const {
    // The kernel's sends and its output each fill a WRITE at the same time.
    if (send_buffer_B < 2 * sim::round_up(write_B, 64U)) {
      params.refuse("write_size", "two must fit; lower it, or raise " + params.key("send_buffer"));
    }
  }
};

}  // namespace nicsim::strom
