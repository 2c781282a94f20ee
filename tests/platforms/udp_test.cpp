#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

TEST_CASE("NaNet's readout loses nothing, and has less jitter than a bounce buffer") {
  for (const char* memory : {"host", "gpu"}) {
    const Outcome outcome = run_on("apenet", fmt::format("nanet -n 200 --memory {}", memory));
    // Two rounds of four channels, each with a lap of 64 to warm up.
    CHECK(outcome.counter("node1.nic.udp.received") == 2 * 4 * (200 + 64));
    CHECK(outcome.counter("node1.nic.udp.dropped") == 0);
    for (const char* row : {"/results/0/", "/results/1/"}) {
      CHECK(outcome.number(std::string(row) + "iterations") == 800);
      CHECK(outcome.number(std::string(row) + "bw_avg_Gbps") == within(0.01, 0.320 * 8));
    }
    CHECK(outcome.text("/results/1/name") == "bounce");
    CHECK(outcome.result("t_jitter_us") < outcome.number("/results/1/t_jitter_us") / 10);
    // No spread has a standard deviation of more than half its width.
    CHECK(outcome.result("t_jitter_us") <= (outcome.result("t_max_us") - outcome.result("t_min_us")) / 2);
  }
}

TEST_CASE("A readout that is too fast for its rings fails, and says so") {
  const Outcome outcome = shell("nicsim run apenet nanet -n 200 -r 2 --rate 20Gbps");
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.err, "node1.nic.udp.dropped = ");
  CHECK_CONTAINS(shell("nicsim run apenet nanet -n 20 --fault unmap:node=1,page=1").err, "wrong data");
}

TEST_CASE("The UDP path sends real datagrams at the line's rate") {
  for (const unsigned size_B : {1U, 64U, 1472U}) {
    const Outcome outcome = run_on(
        "u280", fmt::format("udp_bw -s {} -n 100 --channels 2 --pcap udp.pcap --set nic.packet_cycles=1", size_B));
    CHECK(outcome.result("bw_avg_Gbps") == within(0.005, 100.0 * size_B / (std::max(size_B, 18U) + 66)));
    CHECK(shell("tshark -r udp.pcap -o ip.check_checksum:true -T fields -e udp.dstport -e udp.length -e "
                "ip.checksum.status | sort | uniq -c")
              .out == fmt::format("    100 50000\t{0}\t1\n    100 50001\t{0}\t1\n", size_B + 8));
  }
  CHECK(run_on("u280", "udp_lat -n 10 --set link.delay=1025ns").result("t_avg_us") ==
        Approx(run_on("u280", "udp_lat -n 10").result("t_avg_us") + 2).margin(0.007));
  for (const char* line : {"u280 udp_bw -s 1473", "u280 udp_lat --channels 2", "roce100 nanet -q 2",
                           "roce100 write_bw --rate 1Gbps", "roce100 udp_bw --set link.ip=v6"}) {
    CHECK(shell(fmt::format("nicsim run {}", line)).status == 2);
  }
}

TEST_CASE("No datagram is sent before its receiver is set up, however slow the receiver's PCIe is") {
  for (const char* load : {"nanet -r 16 --rate 1Mbps", "udp_bw", "udp_lat"}) {
    const Outcome outcome =
        run_on("roce100", fmt::format("{} -n 3 --set node1.pcie.link_latency=100us --set pcie.posted_headers=1", load));
    CHECK(outcome.total(".rx_dropped_malformed") == 0);
  }
}

}  // namespace

}  // namespace nicsim::test
