#pragma once

#include <string>
#include <vector>

#include "sim/units.h"

namespace nicsim::workloads {

enum class Verb : std::uint8_t { write, read, send, atomic };

/// Work requests as a trace file lists them. QPs and regions are numbered in order of appearance.
struct RequestTrace {
  struct Request {
    /// The time since the first request.
    sim::Time at{};
    std::uint64_t offset_B = 0;
    std::uint32_t size_B = 0;
    std::uint32_t qp = 0;
    std::uint32_t region = 0;
    Verb verb = Verb::write;
    /// The node that posts the request. A QP has requests of one node.
    std::uint8_t node = 0;
  };

  /// In order of time.
  std::vector<Request> requests;
  std::uint32_t qps = 0;
  /// How far into each region the requests reach.
  std::vector<std::uint64_t> regions_B;
};

/// `label` names the file in an InputError.
RequestTrace parse_trace(std::string_view text, const std::string& label);

}  // namespace nicsim::workloads
