#pragma once

#include <vector>

#include "software/os/buffer.h"
#include "systems/accl/formats/plan.h"

namespace nicsim::accl {

/// What the ranks put into a collective, and what must come out, by its definition and not by an algorithm.
/// It takes no simulated time.
class CollectiveContent {
 public:
  using Rank = proto::accl::Rank;

  explicit CollectiveContent(Rank ranks) : ranks_(ranks) {}

  /// Writes a rank's operand. Its bytes differ from one edition to the next.
  static void fill(const software::Buffer& source, std::uint32_t length_B, Rank rank, std::uint64_t edition);
  /// Throws a RunError at the first wrong byte.
  void check(const software::Buffer& result, const proto::accl::Call& call, Rank rank, std::uint64_t edition);

 private:
  const std::vector<std::uint8_t>& sum(std::uint32_t size_B, std::uint64_t edition);

  Rank ranks_;
  /// The sum that was computed last, which the other ranks will want too.
  std::vector<std::uint8_t> sum_;
  std::optional<std::uint64_t> sum_edition_;
};

}  // namespace nicsim::accl
