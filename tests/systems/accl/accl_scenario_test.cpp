#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("An allreduce and RDMA WRITEs share the line") {
  const Outcome outcome = run(side_by_side("allreduce -s 1MiB -n 2", "write_bw -t 4", kUntilOthersEnd));
  // With two ranks, each sends as many bytes as its vector has.
  const double collective_Gbps = outcome.result("bw_avg_Gbps");
  const double writes_Gbps = outcome.number("/results/1/bw_avg_Gbps");
  // The line also carries the collective's own headers and ACKs, and is idle during the first page walks.
  CHECK(collective_Gbps + writes_Gbps < kFullLine_Gbps);
  CHECK(collective_Gbps + writes_Gbps > 0.92 * kFullLine_Gbps);
  CHECK(std::min(collective_Gbps, writes_Gbps) > kFullLine_Gbps / 4);
  check_run_refused("roce100", side_by_side("allreduce", "barrier"), "one collective engine, and 'a' has it");
}

}  // namespace
}  // namespace nicsim::test
