#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("Coyote's tenants stream until the other workloads end") {
  const Outcome outcome =
      run_on("coyote", side_by_side("read_lat -n 50", "coyote_bw --tenants 2 -s 16KiB", kUntilOthersEnd));
  CHECK(outcome.result("overlap") == Approx(1).margin(0.001));
  CHECK(outcome.text("/results/2/name") == "b vfpga1");
}

}  // namespace
}  // namespace nicsim::test
