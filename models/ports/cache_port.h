#pragma once

#include "sim/socket.h"
#include "software/cpu.h"

// How the cores reach the cache that holds a device's memory.

namespace nicsim::ports {

/// A request lies within one cache line, and `data` stays valid until the reply.
struct CacheRequest {
  software::LineAccess access{};
  sim::PhysicalAddress address;
  std::span<std::uint8_t> data{};
  std::uint64_t tag = 0;
  sim::Trace trace{};
};

struct CacheReply {
  std::uint64_t tag = 0;
  /// A request fails if no device is home to its address, or if it crosses the edge of a line.
  bool is_ok = true;
};

struct CachePort {
  using Request = CacheRequest;
  using Reply = CacheReply;
};

}  // namespace nicsim::ports
