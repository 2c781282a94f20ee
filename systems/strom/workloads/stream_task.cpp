#include "systems/strom/workloads/stream_task.h"

#include <algorithm>
#include <numeric>

#include "sim/units.h"

namespace nicsim::strom {
namespace {

namespace rpc = proto::strom;

/// The filter keeps the tuples below this, which are half of them.
constexpr std::uint64_t kFilterLimit = std::uint64_t{1} << 63U;

}  // namespace

StreamTask::StreamTask(StreamKind kind, Tuples all, std::uint32_t size_B, std::uint32_t partitions)
    : kind_(kind), size_B_(size_B), messages_(all.size_bytes() / size_B), partitions_(partitions) {
  if (kind == StreamKind::shuffle) {
    std::vector<std::uint64_t> histogram(partitions);
    for (const std::uint64_t tuple : all) {
      ++histogram[tuple % partitions];
    }
    partition_B_ = sim::round_up<std::uint64_t>(std::ranges::max(histogram) * rpc::kTuple_B, 128);
  }
}

std::uint64_t StreamTask::results_B() const {
  const sim::AddressRange last = output_of(messages_ - 1);
  return last.base + last.size_B;
}

sim::AddressRange StreamTask::output_of(std::uint64_t call) const {
  if (kind_ == StreamKind::shuffle) {
    return {partitions_ * partition_B_, std::uint64_t{partitions_} * rpc::kTuple_B};
  }
  return {call * size_B_, size_B_};
}

rpc::Words StreamTask::arguments_of(std::uint64_t call, bool is_last, const proto::Segment& region,
                                    proto::QpNumber qp) const {
  const std::uint64_t flags = (call > 0 ? rpc::kContinues : 0) | (is_last ? 0 : rpc::kHasMore);
  switch (kind_) {
    case StreamKind::shuffle:
      return rpc::words_of(rpc::ShuffleArguments{region.address.value, number(region.key), partition_B_,
                                                 static_cast<std::uint64_t>(std::countr_zero(partitions_)), 0, flags,
                                                 number(qp)});
    case StreamKind::filter:
      return rpc::words_of(rpc::FilterArguments{kFilterLimit, rpc::Comparison::less});
    case StreamKind::aggregate:
      return rpc::words_of(rpc::AggregateArguments{});
    default:
      return rpc::words_of(rpc::HyperLogLogArguments{.flags = flags});
  }
}

StreamTask::Result StreamTask::shuffle(std::uint64_t call, bool is_last, Tuples tuples, const Put& put) {
  if (call == 0) {
    placed_.assign(partitions_, 0);
  }
  std::vector<std::vector<std::uint64_t>> parts(partitions_);
  for (const std::uint64_t tuple : tuples) {
    parts[tuple % partitions_].push_back(tuple);
  }
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (!parts[index].empty()) {
      put((index * partition_B_) + (placed_[index] * rpc::kTuple_B), parts[index]);
      placed_[index] += parts[index].size();
    }
  }
  if (!is_last) {
    return {tuples.size(), 0};
  }
  put(output_of(call).base, placed_);
  return {tuples.size(), partitions_ * rpc::kTuple_B};
}

StreamTask::Result StreamTask::compute(std::uint64_t call, bool is_last, Tuples tuples, const Put& put) {
  if (kind_ == StreamKind::shuffle) {
    return shuffle(call, is_last, tuples, put);
  }
  if (kind_ == StreamKind::filter) {
    std::vector<std::uint64_t> kept;
    std::ranges::copy_if(tuples, std::back_inserter(kept), [](std::uint64_t tuple) { return tuple < kFilterLimit; });
    put(output_of(call).base, kept);
    return {kept.size(), static_cast<std::uint32_t>(kept.size() * rpc::kTuple_B)};
  }
  put(output_of(call).base, tuples);
  if (kind_ == StreamKind::aggregate) {
    return {std::accumulate(tuples.begin(), tuples.end(), std::uint64_t{0}), size_B_};
  }
  if (call == 0) {
    sketch_ = {};
  }
  for (const std::uint64_t tuple : tuples) {
    sketch_.add(tuple);
  }
  return {is_last ? sketch_.estimate() : 0, size_B_};
}

}  // namespace nicsim::strom
