#pragma once

#include "models/slot/workloads/plain_stream.h"
#include "workloads/workload.h"

namespace nicsim::centaur {

struct CentaurPlan {
  /// Each slot's operator, and the same as a plain function.
  std::vector<std::string> slots{};
  std::vector<slot::PlainStreamMaker> plain{};
  sim::Time join_interval{};
  slot::StreamArguments arguments{};
  /// The operators of the FThreads that are created together.
  std::vector<std::string> operators{};
  /// If they are a pipeline: their slots, and whether software is a stage before and after them.
  std::vector<std::uint32_t> places{};
  bool is_fed = false, is_collected = false;
  std::uint32_t size_B = 0, ring_B = 0;
  std::uint64_t iterations = 0;
  /// Each row goes on beyond its iterations until this time has passed.
  sim::Time duration{};
};

/// It runs on node0.
std::unique_ptr<workloads::Workload> make_centaur_workload(CentaurPlan plan);

}  // namespace nicsim::centaur
