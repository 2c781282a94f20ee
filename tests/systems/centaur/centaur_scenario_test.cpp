#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("FThreads are created until the other workloads end") {
  const Outcome outcome = run_on("centaur", side_by_side("read_lat -n 20", "centaur_fthreads", kUntilOthersEnd));
  CHECK(outcome.result("overlap") == Approx(1).margin(0.001));
  CHECK(outcome.number("/results/1/iterations") > 1);
  check_run_refused("centaur", side_by_side("read_lat", "centaur_pipeline", kUntilOthersEnd), "must know beforehand");
}

}  // namespace
}  // namespace nicsim::test
