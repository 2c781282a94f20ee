#pragma once

#include "models/memory/config.h"

namespace nicsim::ernic {

struct Config : sim::Section {
  std::uint32_t qps =
      params.count({"qps", "32", "8..255", spec, "The highest QP number of an ERNIC; RC uses those from 2 on"});
  bool has_queues_on_card = params.choice<bool>(
      {"queues", "host", "host|card", assumed, "Where the driver puts the send and completion queues"});
  /// The card's memory is one channel of DDR4-2400.
  memory::Config memory{params.child("memory"), {"150ns", "153.6Gbps", "16", "8KiB", "7.8us", true}};
};

}  // namespace nicsim::ernic
