#include "systems/accl/workloads/content.h"

#include <fmt/format.h>

#include <cstring>

#include "sim/pattern.h"

namespace nicsim::accl {
namespace {

using proto::accl::Part;

std::uint64_t salt_of_rank(unsigned rank, std::uint64_t edition) { return sim::scramble((edition << 16U) + rank + 1); }

/// `expect(offset, bytes)` fills in what belongs at that offset into the part.
template <class Source>
void compare_part(const software::Buffer& result, Part part, unsigned rank, const Source& expect) {
  std::array<std::uint8_t, sim::kPage_B> found{};
  std::array<std::uint8_t, sim::kPage_B> due{};
  sim::for_each_piece(0, part.length_B, sim::kPage_B, [&](std::uint32_t done_B, std::uint32_t piece_B) {
    result.read(part.offset_B + done_B, std::span(found).first(piece_B));
    expect(done_B, std::span(due).first(piece_B));
    if (std::memcmp(found.data(), due.data(), piece_B) != 0) {
      throw sim::RunError(fmt::format("wrong data in the result of rank {}, at offset {}", rank,
                                      std::ranges::mismatch(found, due).in1 - found.begin() + part.offset_B + done_B));
    }
  });
}

}  // namespace

void CollectiveContent::fill(const software::Buffer& source, std::uint32_t length_B, Rank rank, std::uint64_t edition) {
  source.write_pattern(0, length_B, salt_of_rank(rank, edition));
}

const std::vector<std::uint8_t>& CollectiveContent::sum(std::uint32_t size_B, std::uint64_t edition) {
  if (std::exchange(sum_edition_, edition) == edition) {
    return sum_;
  }
  using Page = std::array<std::uint32_t, sim::kPage_B / sizeof(std::uint32_t)>;
  sum_.resize(size_B);
  sim::for_each_piece(0, size_B, sim::kPage_B, [&](std::uint32_t done_B, std::uint32_t piece_B) {
    Page total{};
    Page one{};
    for (Rank rank = 0; rank < ranks_; ++rank) {
      sim::fill_pattern(salt_of_rank(rank, edition), done_B, {reinterpret_cast<std::uint8_t*>(one.data()), piece_B});
      std::ranges::transform(total, one, total.begin(), std::plus());
    }
    std::memcpy(&sum_[done_B], total.data(), piece_B);
  });
  return sum_;
}

void CollectiveContent::check(const software::Buffer& result, const proto::accl::Call& call, Rank rank,
                              std::uint64_t edition) {
  using enum proto::accl::Collective;
  const auto expect_copy = [&](Part part, Rank from, std::uint32_t source_B) {
    compare_part(result, part, rank, [&](std::uint32_t done_B, proto::Bytes into) {
      sim::fill_pattern(salt_of_rank(from, edition), source_B + done_B, into);
    });
  };
  const auto expect_sum = [&](Part of_vector) {
    const std::vector<std::uint8_t>& whole = sum(call.size_B, edition);
    compare_part(result, {0, of_vector.length_B}, rank, [&](std::uint32_t done_B, proto::Bytes into) {
      std::memcpy(into.data(), &whole[of_vector.offset_B + done_B], into.size());
    });
  };
  const Part all{0, call.size_B};
  const Part own = proto::accl::block_of(call.size_B, ranks_, rank);
  const bool is_root = rank == call.root;
  if (call.collective == sendrecv) {
    expect_copy(all, (rank + ranks_ - 1) % ranks_, 0);
  } else if (call.collective == broadcast && !is_root) {
    expect_copy(all, call.root, 0);
  } else if (call.collective == scatter) {
    expect_copy({0, own.length_B}, call.root, own.offset_B);
  } else if (call.collective == allreduce || (call.collective == reduce && is_root)) {
    expect_sum(all);
  } else if (call.collective == reduce_scatter) {
    expect_sum(own);
  }
  for (Rank from = 0; from < ranks_; ++from) {
    if (call.collective == allgather || (call.collective == gather && is_root)) {
      expect_copy(proto::accl::block_of(call.size_B, ranks_, from), from, 0);
    } else if (call.collective == alltoall) {
      expect_copy({from * own.length_B, own.length_B}, from, own.offset_B);
    }
  }
}

}  // namespace nicsim::accl
