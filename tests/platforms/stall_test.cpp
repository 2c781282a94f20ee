#include <fmt/format.h>

#include "tests/support/scenario.h"

namespace nicsim::test {
namespace {

TEST_CASE("A row says that a timeout fell into it, on every transport") {
  for (const auto& [platform, load] :
       {std::pair{"roce100", "write_lat --fault drop:node=0,frame=500"},
        {"roce100", "write_bw -s 64 -n 5 --fault drop:node=0,frame=5"},
        {"roce100", "sendrecv -s 64 -n 1 --fault drop:node=0,frame=1"},
        {"easynet", "tcp_lat -n 20 --fault drop:node=0,frame=10"},
        {"suet",
         "store_lat -n 20 --set link.llr.enabled=false --set link.flow_control=pfc --fault drop:node=0,frame=5"}}) {
    INFO(load);
    CHECK(run_on(platform, load).result("timeouts") >= 1);
    CHECK_CONTAINS(shell(fmt::format("nicsim run {} {}", platform, load)).out, "  timeouts  ");
  }
  const Outcome stalled = run("write_lat --fault drop:node=0,frame=500");
  CHECK(stalled.text("/results/0/bottleneck") == "timeouts");
  CHECK(stalled.text("/results/0/relieved_by/0") == "--qp-timeout");
  CHECK(run("write_lat -n 5").result("timeouts") == 0);
}

TEST_CASE("A row says that RNR waits fell into it") {
  const Outcome outcome = run("send_bw -s 64 -n 50 -r 1");
  CHECK(outcome.result("rnr_waits") > 0);
  CHECK(outcome.result("rnr_waits") == outcome.total("rcvd_rnr_err"));
  CHECK(outcome.text("/results/0/relieved_by/0") == "--rx-depth");
  CHECK_CONTAINS(shell("nicsim sweep roce100 send_bw -s 64 -n 50 --vary rx-depth=1,64 --out waits").out, "rnr_waits");
}

TEST_CASE("Waits that take most of a row's time are its bottleneck") {
  const auto limit_of = [](const std::string& platform, const std::string& load) {
    const Outcome outcome = run_on(platform, load);
    CHECK(outcome.result("timeouts") + outcome.result("rnr_waits") > 0);
    return outcome.text("/results/0/bottleneck") + ' ' + outcome.text("/results/0/relieved_by/0");
  };
  const std::string lossy = "write_bw -n 1000 -s 64 --fault drop:node=0,frame=1000";
  CHECK(limit_of("roce100", lossy) == "timeouts --qp-timeout");
  CHECK(limit_of("roce100", "send_bw -n 1000 -s 64 --rx-depth 8") == "rnr_waits --rx-depth");
  CHECK(limit_of("roce100", "send_bw -D 200us -s 64 --rx-depth 8") == "rnr_waits --rx-depth");
  CHECK(limit_of("easynet", "tcp_lat -n 20 --fault drop:node=0,frame=10") == "timeouts nic.tcp.min_timeout");
  // One timeout of 33 us is little beside 1,000 round trips.
  CHECK(limit_of("roce100", lossy + " -t 1 -u 3").starts_with("node0.send_queue_depth"));
}

TEST_CASE("A timeout counts only in the size, and the workload, that had it") {
  const Outcome sizes = run("read_lat -a -n 1 -m 256 --fault drop:node=0,frame=2 --set link.rate=400Gbps");
  CHECK(sizes.number("/results/0/timeouts") == 0);
  CHECK(sizes.number("/results/1/timeouts") == 1);
  CHECK(sizes.number("/results/2/timeouts") == 0);
  CHECK(run("read_lat -n 5 --warmup 2 --fault drop:node=0,frame=1").result("timeouts") == 0);
  write_file(
      "both.toml",
      "[[workload]]\nrun = 'read_lat -n 1 -u 4'\n[[workload]]\nrun = 'write_bw -s 64 -D 200us'\nstart = '20us'\n");
  const Outcome both = run("scenario both.toml --fault drop:node=0,frame=1");
  CHECK(both.number("/results/0/timeouts") == 1);
  CHECK(both.number("/results/1/timeouts") == 0);
}

TEST_CASE("No workload of a scenario is blamed for another's timeout") {
  const std::string loss = " --fault drop:node=0,frame=1";
  write_file("one.csv", "time_ns,qp,operation,region,offset,size\n0,0,write,0,0,64\n");
  const Outcome replays = run(side_by_side("replay one.csv -u 4", "replay one.csv", "start = '100us'") + loss);
  CHECK(replays.number("/results/0/timeouts") == 1);
  CHECK(replays.number("/results/1/timeouts") == 0);
  const Outcome reads = run(side_by_side("sendrecv -s 64 -n 1", "reg_read_lat -n 2", "start = '100ms'") + loss);
  CHECK(reads.number("/results/0/timeouts") == 1);
  CHECK(reads.number("/results/1/timeouts") == 0);
  // Neither of these two names its queues.
  const Outcome unsure = run(side_by_side("sendrecv -s 64 -n 1", "strom_traverse -n 2", "start = '100ms'") + loss);
  CHECK_CONTAINS(unsure.err, "the row of 'b' leaves out timeouts or RNR waits");
  CHECK(unsure.out.find(R"("timeouts")") == std::string::npos);
}

}  // namespace
}  // namespace nicsim::test
