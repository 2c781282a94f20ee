#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

constexpr std::string_view kWithLlr = " --set link.llr.enabled=true";
constexpr std::string_view kWithCredits = " --set link.flow_control=cbfc";

TEST_CASE("LLR hides every loss from RoCE") {
  for (const char* where :
       {"", " --set network.topology=star", " --set nodes=4 --set network.topology=fat_tree --to 3"}) {
    for (const char* fault : {"corrupt:rate=0.03", "drop:rate=0.03", "noise:rate=1e-6"}) {
      const Outcome outcome =
          run(fmt::format("write_bw -b -n 20 --verify --retry_count 0 --fault {}{}{}", fault, kWithLlr, where));
      CHECK(outcome.total("llr.replays") > 0);
      CHECK(outcome.counter("payloads_in_use") == 0);
    }
  }
}

TEST_CASE("LLR's buffer bounds the rate by its round trip") {
  const std::string load = fmt::format("write_bw -s 1MiB -n 10 --set link.delay=5us{}", kWithLlr);
  CHECK(run(load).result("bw_avg_Gbps") > 94);
  // Ten frames fit, and each waits for 10 us of cable, two MACs twice, and itself.
  const Outcome small = run(load + " --set link.llr.buffer=42000");
  CHECK(small.result("bw_avg_Gbps") == within(0.03, 10 * 4096 * 8 / (10'000 + (2 * 261) + 334.0)));
  CHECK(small.text("/results/0/bottleneck") == "node0.cmac.llr.buffer");
}

TEST_CASE("After a long outage LLR gives its frames up, starts again, and protects the rest") {
  const Outcome outcome = run(fmt::format(
      "write_bw -n 100 -u 6 --verify --fault link_down:node=0,frame=20,for=200us --fault drop:node=0,time=800us{}{}",
      kWithLlr, kWithCredits));
  CHECK(outcome.counter("node0.cmac.llr.dropped_by_flush") > 0);
  CHECK(outcome.counter("node1.cmac.cbfc.recovered") > 0);
  CHECK(outcome.counter("node0.cmac.llr.replays") == 15 + 1);
}

TEST_CASE("A switch that has begun to send a damaged frame poisons it, and the next link does not replay it") {
  const std::string load = fmt::format(
      "write_bw -n 1 -s 4KiB --set network.topology=star --set switch.ingress_cycles=100 --fault "
      "corrupt:node=0,frame=1{}{}",
      kWithLlr, kWithCredits);
  const Outcome early = run(load);
  CHECK(early.counter("node1.cmac.rx_crc_errors") == 1);
  CHECK(early.counter("switch0.port1.llr.replays") == 0);
  CHECK(early.total("cbfc.recovered") == 0);
  const Outcome late = run(load + " --set switch.forwarding=store_and_forward");
  CHECK(late.counter("node1.cmac.rx_crc_errors") == 0);
  CHECK(late.counter("switch0.port0.rx_crc_errors") == 1);
}

TEST_CASE("CBFC never overflows a buffer, and recovers the credits of lost frames", "[slow]") {
  sim::Random random(5);
  std::uint64_t starved = 0;
  for (std::uint64_t i = 0; i < property_cases(); ++i) {
    const bool has_xpus = i % 2 == 0;
    const bool has_llr = i % 4 < 2;
    const std::uint64_t limit_B = (10 + random.below(30)) * sim::kKiB;
    std::string line =
        has_xpus ? pick(random, "incast -s 32KiB -n 6|alltoall -s 65 -n 600|alltoall --op load -s 64 -n 1500") +
                       fmt::format(
                           " --set xpu.rx_buffer={} --set gpu.memory.bandwidth=100Gbps --set xpu.memory_window=10KiB",
                           limit_B)
                 : pick(random, "incast -s 64KiB -n 4|incast -s 700 -n 300|read_bw -b -n 6") +
                       " -u 7 --set pcie.lanes=1 --set nic.rx_buffer=128KiB --set nic.cc.algorithm=off";
    line += fmt::format(
        " --verify --seed {} --set nodes=4{} --set link.cbfc.buffer={} --set link.llr.enabled={} --set "
        "link.cbfc.update_interval=4us",
        i, kWithCredits, limit_B, has_llr);
    for (const char* choices :
         {"| --set link.delay=500ns", "| --set link.cbfc.credit_size=512", "| --set link.cbfc.overhead=20",
          "| --set network.topology=leaf_spine", "| --set switch.forwarding=store_and_forward",
          " --fault drop:rate=0.02| --fault corrupt:rate=0.02| --fault noise:rate=1e-6"}) {
      line += pick(random, choices);
    }
    INFO(line);
    const Outcome outcome = run_on(has_xpus ? "suet" : "roce100", line + " --fault drop:node=1,frame=2");
    REQUIRE(outcome.total("buffer_full") + outcome.total("headroom_full") + outcome.total("tx_pauses") == 0);
    starved += outcome.total("paused.stall_ns") > 0 ? 1U : 0U;
    REQUIRE(outcome.counter("switch0.port1.headroom_peak_bytes") <= limit_B);
    // With LLR no credit is ever lost, so none may be freed a second time.
    REQUIRE((outcome.total("cbfc.recovered") == 0) == has_llr);
    // A sender goes on with its CC_Updates until it has all its credits back, so a run that ends has recovered them.
    REQUIRE(outcome.counter("payloads_in_use") == 0);
  }
  CHECK(starved > property_cases() * 3 / 4);
}

TEST_CASE("Credits keep an incast and a slow host lossless, and are named only if they are too few") {
  const Outcome incast = run(fmt::format("incast --set nodes=5 -s 1MiB -n 6{}", kWithCredits));
  CHECK(incast.result("bw_avg_Gbps") == within(0.015, 98.04));
  CHECK(incast.result("fairness") > 0.99);
  CHECK(incast.text("/results/0/bottleneck") == "switch0.port0");
  const Outcome slow = run(fmt::format("write_bw -s 1MiB -n 6 --set node1.pcie.lanes=2{}", kWithCredits));
  CHECK(slow.total("buffer_full") == 0);
  CHECK(slow.text("/results/0/bottleneck") == "node1.pcie");
  CHECK(run_on("suet", "store_bw -n 50 --set link.cbfc.buffer=16KiB").text("/results/0/relieved_by/0") ==
        "link.cbfc.buffer");
  CHECK(run(fmt::format("write_bw -n 50 --set link.cbfc.buffer=10KiB --set link.delay=1us{}", kWithCredits))
            .text("/results/0/relieved_by/0") == "link.cbfc.buffer");
}

TEST_CASE("The automatic credit limit keeps a link full of the frames that are charged most") {
  for (const char* setting : {"credit_size=1024", "overhead=127"}) {
    CHECK(run_on("suet", fmt::format("store_bw -s 16 -n 100000 --set suet.commands=1 --set link.cbfc.{}", setting))
              .result("bw_avg_Gbps") == within(0.025, 800.0 * 16 / 86));
  }
}

TEST_CASE("Settings with which a link layer could not keep its promise are refused") {
  for (const auto& [options, remedy] :
       {std::pair{"--set link.flow_control=cbfc --set link.delay=50us", "nic.rx_buffer"},
        {"--set link.flow_control=cbfc --set nodes=3 --set link.cbfc.credit_size=64", "switch.cell"},
        {"--set link.llr.enabled=true --set link.llr.replay_time=100ns", "to come back"}}) {
    const Outcome refused = shell(fmt::format("nicsim run roce100 write_bw {}", options));
    CHECK(refused.status == 2);
    CHECK_CONTAINS(refused.err, remedy);
  }
}

}  // namespace
}  // namespace nicsim::test
