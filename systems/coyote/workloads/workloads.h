#pragma once

#include "models/slot/workloads/plain_stream.h"
#include "workloads/workload.h"

namespace nicsim::coyote {

struct CoyotePlan {
  enum class Kind : std::uint8_t { bandwidth, isolation, migration, time_sharing };

  Kind kind{};
  /// The kernels of `nic.coyote.kernels`, as plain functions.
  std::vector<slot::PlainStreamMaker> kernels{};
  std::uint32_t bitstream_B = 0;
  /// A message's size, for each tenant.
  std::vector<std::uint32_t> sizes_B{};
  std::uint64_t iterations = 0;
  /// The tenants of `bandwidth` go on beyond their iterations until this time has passed.
  sim::Time duration{};
  /// So many of the tenants, the last ones, take no data until the others are done.
  std::uint32_t stalled = 0;
  slot::StreamArguments arguments{};
};

/// It runs on node0.
std::unique_ptr<workloads::Workload> make_coyote_workload(CoyotePlan plan);

}  // namespace nicsim::coyote
