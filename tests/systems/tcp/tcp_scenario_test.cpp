#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("TCP and RDMA WRITEs send a frame each in turn") {
  const Outcome outcome = run(side_by_side("write_bw -t 4 -D 200us", "tcp_bw", kUntilOthersEnd));
  const double writes_Gbps = outcome.result("bw_avg_Gbps");
  const double tcp_Gbps = outcome.number("/results/1/bw_avg_Gbps");
  CHECK(writes_Gbps == within(0.08, kFullLine_Gbps / 2));
  CHECK(tcp_Gbps == within(0.08, kFullLine_Gbps / 2));
  check_run_refused("roce100", side_by_side("tcp_bw", "tcp_lat"), "one TCP engine, and 'a' has it");
}

}  // namespace
}  // namespace nicsim::test
