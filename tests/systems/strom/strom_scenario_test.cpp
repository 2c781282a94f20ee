#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("Two of StRoM's kernels run at once, each in a slot of its own") {
  const Outcome outcome = run(side_by_side("strom_traverse -n 5", "strom_filter -s 4KiB -t 4", kUntilOthersEnd));
  CHECK(outcome.text("/config/nic.kernels") == "traverse,filter");
  CHECK(outcome.text("/results/0/name") == "a 8 elements");
  CHECK(outcome.result("overlap") == Approx(1).margin(0.001));
}

}  // namespace
}  // namespace nicsim::test
