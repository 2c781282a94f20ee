#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("A card's two memories run beside each other as they do alone") {
  const Outcome both =
      run_on("u280", side_by_side("mem_bw -n 3000", "mem_bw --memory ddr", "start = '1us'\n" + kUntilOthersEnd));
  CHECK(both.result("bw_avg_Gbps") == within(0.04, run_on("u280", "mem_bw -n 3000").result("bw_avg_Gbps")));
  CHECK(both.number("/results/1/bw_avg_Gbps") ==
        within(0.04, run_on("u280", "mem_bw --memory ddr -n 3000").result("bw_avg_Gbps")));
  check_run_refused("u280", side_by_side("mem_bw", "mem_lat"), "one hbm, and 'a' has it");
}

}  // namespace
}  // namespace nicsim::test
