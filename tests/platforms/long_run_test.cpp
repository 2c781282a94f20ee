#include <regex>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

/// Ctrl-C comes once the capture shows that data is flowing.
Outcome interrupt(const std::string& arguments, const std::string& launcher = "timeout 200") {
  return shell("rm -f long.pcap; " + launcher + " nicsim run roce100 " + arguments +
               " --pcap long.pcap & until [ -s long.pcap ] && [ $(stat -c %s long.pcap) -gt 5000000 ] || ! kill -0 $!; "
               "do sleep 0.01; done; kill -INT $!; wait $!");
}

TEST_CASE("Ctrl-C ends a run with what has landed so far, marked as incomplete") {
  const Outcome stopped = interrupt("write_bw -s 1MiB -m 4096 -n 1000000 --json");
  CHECK(stopped.status == 130);
  CHECK(stopped.text("/status") == "incomplete");
  CHECK(stopped.text("/results/0/name") == "(incomplete)");
  CHECK(stopped.err.find("the results are incomplete") != std::string::npos);
  CHECK(stopped.err.find("simulated in") == std::string::npos);
  // A frame takes 82 B of the line besides its payload.
  CHECK(stopped.result("bw_avg_Gbps") < 100.0 * 4096 / (4096 + 82));
  CHECK(stopped.result("bw_avg_Gbps") > 96);
  const double messages_sent = stopped.counter("node0.nic.sent_pkts") / 256;
  CHECK(stopped.result("iterations") <= messages_sent);
  CHECK(stopped.result("iterations") > messages_sent - 2);
}

TEST_CASE("Ctrl-C keeps the rows of the sizes that are done") {
  const Outcome stopped = interrupt("write_lat -a -n 200 --json");
  CHECK(stopped.text("/status") == "incomplete");
  CHECK(stopped.result("t_avg_us") == run("write_lat -s 2 -n 200").result("t_avg_us"));
}

TEST_CASE("A run that was told to ignore Ctrl-C does") {
  const Outcome whole = interrupt("write_bw -s 1MiB -n 200 --json", "trap '' INT;");
  CHECK(whole.status == 0);
  CHECK(whole.result("iterations") == 200);
}

TEST_CASE("After Ctrl-C the table has the rows so far, and a fault that was still to come is not reported") {
  const Outcome stopped = interrupt("write_bw -s 1MiB -n 1000000 --fault drop:time=10s --out stopped");
  CHECK(stopped.err.find("never fired") == std::string::npos);
  CHECK(std::regex_search(read_file(scratch() / "stopped/results.csv"),
                          std::regex(R"(\(incomplete\),1048576,.*,incomplete,)")));
}

TEST_CASE("A long run shows its progress on a terminal", "[slow]") {
  const Outcome shown = shell(
      "script --quiet --command 'timeout --foreground -s INT 3 nicsim run roce100 write_bw -s 1MiB -n 1000000' "
      "/dev/null </dev/null");
  CHECK(std::regex_search(shown.out, std::regex(R"([\d.]+ ms simulated in \d s, 0 % of the messages of 1048576 B\r)")));
  CHECK(shown.out.find("(incomplete)") != std::string::npos);
}

TEST_CASE("Each of 65,536 QPs on one NIC delivers its messages", "[slow]") {
  const Outcome outcome = run("write_bw -s 64 -q 65536 -t 1 -n 5 --verify");
  CHECK(outcome.result("iterations") == 5 * 65536);
  CHECK(outcome.counter("node1.nic.rcvd_pkts") == 5 * 65536);
}

TEST_CASE("Sizes past the limits are refused before any memory is taken") {
  for (const std::string line :
       {"permutation --set nodes=1025", "write_bw -q 65537", "write_bw -s 2GiB", "write_bw --window 1024GiB",
        "permutation --set nodes=64 -s 1GiB", "permutation --set nodes=64 -q 65536",
        "write_bw --set nodes=64 --set host.cache.size=512MiB"}) {
    INFO(line);
    const Outcome refused = shell("nicsim run roce100 " + line);
    CHECK(refused.status == 2);
    CHECK(refused.peak_MiB < 1024);
  }
}

}  // namespace

}  // namespace nicsim::test
