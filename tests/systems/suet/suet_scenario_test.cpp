#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("Two workloads of XPUs share a line, and one that starts late has it alone") {
  constexpr double kLine_Gbps = 800;
  const std::string load = "store_bw -s 16KiB -t 16";
  const double alone_Gbps = run_on("suet", load + " -D 20us").result("bw_avg_Gbps");
  const Outcome both = run_on("suet", side_by_side(load + " -D 20us", load, kUntilOthersEnd));
  CHECK(both.result("bw_avg_Gbps") == within(0.1, kLine_Gbps / 2));
  CHECK(both.number("/results/1/bw_avg_Gbps") == within(0.1, kLine_Gbps / 2));
  CHECK(both.result("bw_avg_Gbps") + both.number("/results/1/bw_avg_Gbps") < kLine_Gbps);
  CHECK(both.text("/results/1/name") == "b");
  const Outcome apart = run_on("suet", side_by_side("load_lat -n 4", load + " -D 20us", "start = '50us'"));
  CHECK(apart.number("/results/1/bw_avg_Gbps") == within(0.01, alone_Gbps));
  CHECK(apart.result("overlap") == 0);
  check_run_refused(
      "suet", side_by_side("store_bw", "write_bw"),
      "pair.toml:6: write_bw needs a platform with NICs, such as roce100, and the nodes of suet are XPUs");
}

TEST_CASE("A name that two systems have shows the options of the platform's") {
  CHECK_CONTAINS(shell("nicsim run suet incast --help").out, "--op");
  CHECK(shell("nicsim run roce100 incast --help").out.find("--op") == std::string::npos);
}

}  // namespace
}  // namespace nicsim::test
