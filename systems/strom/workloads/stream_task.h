#pragma once

#include <functional>
#include <span>
#include <vector>

#include "proto/transport/work.h"
#include "systems/strom/formats/digests.h"
#include "systems/strom/formats/rpc.h"

namespace nicsim::strom {

enum class StreamKind : std::uint8_t { shuffle, filter, aggregate, hyperloglog };

using Tuples = std::span<const std::uint64_t>;

/// What is to be done with a run of messages, and where in node1's region the results go.
class StreamTask {
 public:
  struct Result {
    std::uint64_t value = 0;
    std::uint32_t output_B = 0;
  };
  /// Gets tuples, and their offset in the region.
  using Put = std::function<void(std::uint64_t, Tuples)>;

  /// `all` holds the messages, one after another.
  StreamTask(StreamKind kind, Tuples all, std::uint32_t size_B, std::uint32_t partitions);

  [[nodiscard]] std::uint64_t results_B() const;
  /// The room for the output of a call.
  [[nodiscard]] sim::AddressRange output_of(std::uint64_t call) const;
  /// A run may end before its messages do, so `is_last` says when. `qp` is 0 on the receiving side.
  [[nodiscard]] proto::strom::Words arguments_of(std::uint64_t call, bool is_last, const proto::Segment& region,
                                                 proto::QpNumber qp) const;

  /// Does the work of a call in plain code. The calls come in order, and a call 0 starts afresh.
  Result compute(std::uint64_t call, bool is_last, Tuples tuples, const Put& put);

 private:
  Result shuffle(std::uint64_t call, bool is_last, Tuples tuples, const Put& put);

  StreamKind kind_;
  std::uint32_t size_B_;
  std::uint64_t messages_;
  std::uint32_t partitions_;
  std::uint64_t partition_B_ = 0;
  std::vector<std::uint64_t> placed_;
  proto::strom::Sketch sketch_;
};

}  // namespace nicsim::strom
