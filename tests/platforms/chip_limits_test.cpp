// What a chip can hold, and what the standards allow.

#include <fmt/format.h>

#include "platforms/builder/shipped.h"
#include "tests/support/pair.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

double bits_on_chip(const std::string& arguments, const std::string& platform = "roce100") {
  return run_on(platform, "write_bw -s 64 -n 2 " + arguments).number("/on_chip_bits");
}

double capacity_of(const std::string& gauge, const std::string& folder) {
  return std::stod(shell(fmt::format("awk -F, '$1 == \"{}\" {{print $3}}' {}/storage.csv", gauge, folder)).out);
}

TEST_CASE("Prefetched requests share one pool, however many QPs there are") {
  // Each QP posts 40 receive requests of 32 B, which is 20 times the pool in all.
  const std::string load = "send_bw -s 64 -n 40 -q 64 --verify --set nic.prefetch_pool=4KiB";
  const Outcome outcome = run(load + " --out pool");
  CHECK(outcome.counter("node1.nic.evicted_request_bytes") > 64 * 40 * 32 / 2.0);
  CHECK(outcome.total("send_rnr_err") == 0);
  CHECK(shell("awk -F, '$1 == \"node1.nic.prefetched_requests\" && $6 <= $3 {print $3}' pool/storage.csv").out ==
        "4096\n");
  CHECK(outcome.result("msg_rate_Mpps") <= run(load + " --set nic.prefetch_pool=1MiB").result("msg_rate_Mpps"));
  // Only a timer and the indices of two rings stay on chip for each QP.
  CHECK(bits_on_chip("-q 101") - bits_on_chip("-q 1") == 100 * 3 * 64);
}

TEST_CASE("The pool is named when packets queue up behind evicted receive requests") {
  const std::string load = "send_bw -q 512 -s 64 -n 40 --threads 8 --random-qp";
  const Outcome small = run(load);
  CHECK(small.text("/results/0/bottleneck") == "node1.nic.prefetch_pool.receives");
  const Outcome large = run(load + " --set node1.nic.prefetch_pool=1MiB");
  CHECK(large.result("bw_avg_Gbps") > 1.2 * small.result("bw_avg_Gbps"));
  CHECK(large.counter("node1.nic.prefetch_pool.receives.stall_ns") == 0);
  // A slow sender's packets wait for their requests too, but not for one another.
  CHECK(run("send_bw -q 64 -s 64 -n 20 --set nic.prefetch_pool=1KiB --set node0.pcie.tags=1")
            .text("/results/0/bottleneck")
            .starts_with("node0."));
}

TEST_CASE("Requests that wait for their ACK, and the READs of QPs that are not cached, take room on the chip") {
  // All 40 x 64 requests leave before the first ACK is back.
  const std::string far = "write_bw -s 64 -q 40 -n 64 --set link.delay=1ms";
  const double bits = run(far + " --out far").number("/on_chip_bits");
  CHECK(capacity_of("node0.nic.unacknowledged_requests", "far") == 40 * 64);
  CHECK(run(far).number("/on_chip_bits") == bits);
  CHECK(run(far + " --no-shortcuts").number("/on_chip_bits") == bits);
  run("read_bw -s 64 -q 8 -n 16 -o 16 --set link.delay=1ms --set nic.contexts.qps=1 --out reads");
  CHECK(capacity_of("node0.nic.read_requests", "reads") == 8 * 16);
  CHECK(capacity_of("node1.nic.read_records", "reads") == 8 * 16);
}

TEST_CASE("The smallest pool carries requests that fill it, from many queues") {
  for (const char* load :
       {"roce100 send_bw -b -s 900 -I 900 -n 12 -q 6 --set nic.fetch_size=64",
        "roce400 send_bw -b -s 200 -I 200 -n 12 -q 6 --threads 3", "ernic write_bw -b -s 4KiB -n 40 -q 6 -l 8"}) {
    INFO(load);
    const Outcome outcome = shell(fmt::format("nicsim run {} --verify --json --set nic.prefetch_pool=1KiB", load));
    REQUIRE(outcome.status == 0);
    CHECK(outcome.total("evicted_request_bytes") > 0);
  }
}

TEST_CASE("A cache of one context serves one packet for each fetch from host memory") {
  const Outcome outcome = run_on("roce400", "write_bw -s 32KiB -n 2 -q 64 --verify --set nic.contexts.qps=1");
  // A fetch crosses two links of 90 ns each way, and reads memory.
  CHECK(outcome.result("bw_avg_Gbps") < 4096 * 8 / (4 * 90.0));
  // The contexts for the ACKs that come back take the place of those for the next packets.
  CHECK(outcome.counter("node0.nic.contexts.early_evictions") > 0);
  CHECK_CONTAINS(outcome.text("/results/0/bottleneck"), "nic.contexts");
  CHECK(run("read_bw -b -s 64 -n 10 -q 8 --verify --set nic.contexts.qps=1 --set nic.contexts.regions=1 --set "
            "nic.contexts.fetches=1")
            .total("resent_packets") == 0);
}

TEST_CASE("A small cache of contexts overlaps as many fetches as it has ways for") {
  const auto rate = [](unsigned contexts) {
    return run(fmt::format("write_bw -s 64 -n 4 -q 256 --threads 16 --set nic.contexts.qps={}", contexts))
        .result("msg_rate_Mpps");
  };
  CHECK(rate(8) > 3 * rate(1));
}

TEST_CASE("on_chip_bits counts windows, records and replay buffers") {
  const double usual = bits_on_chip("");
  // A frame has up to 128 B besides its payload.
  CHECK(bits_on_chip("-q 2 --set nic.recovery=selective_repeat") - bits_on_chip("-q 2") == 2 * 256 * (4096 + 128) * 8);
  // Each of 1,024 contexts has a READ's PSN, address, length and key at both ends, and the result of an atomic.
  CHECK(bits_on_chip("--set nic.max_reads=17") - usual == 1024 * ((2 * 152) + 64));
  const double small_replay = bits_on_chip("--set pcie.replay_buffer=1KiB");
  CHECK(bits_on_chip("--set pcie.replay_buffer=2KiB") - small_replay == 8 * 1024);
  // With no limit it holds what Gen4 x16 sends in two link latencies and an Ack's slot, and two TLPs.
  CHECK(((usual - small_replay) / 8) + 1024 == within(0.01, (31.42 * (180 + 85)) + (2 * 280)));
  CHECK(bits_on_chip("--set link.llr.enabled=true --set link.llr.buffer=64KiB") - usual == 8 * 65536);
  CHECK(bits_on_chip("--set pcie.posted_data=3073") - usual == 8 * 16);
  CHECK(bits_on_chip("--set nic.udp.buffer=65KiB") - usual == 2 * 8 * 1024);
  CHECK(bits_on_chip("--set opencapi.replay_flits=64", "opencapi") == bits_on_chip("", "opencapi") - (64 * 512));
  CHECK(bits_on_chip("--set eci.replay_blocks=128", "enzian") == bits_on_chip("", "enzian") - (2 * 128 * 512));
}

TEST_CASE("on_chip_bits counts the buffers and tables of TCP, ECI and the shells") {
  const auto more_bits = [](const char* platform, const char* key, unsigned from, unsigned to) {
    return bits_on_chip(fmt::format("--set {}={}", key, to), platform) -
           bits_on_chip(fmt::format("--set {}={}", key, from), platform);
  };
  CHECK(more_bits("easynet", "nic.tcp.rx_bypass", 0, 1024) == 8 * 1024);
  // Each of two links has six channels for data, with words of 64 bits.
  CHECK(more_bits("enzian", "eci.data_credits", 128, 256) == 2 * 6 * 128 * 64);
  CHECK(more_bits("centaur", "nic.centaur.read_tags", 63, 64) == 8 * 64);
  CHECK(more_bits("coyote", "nic.coyote.slot.read_buffer", 32768, 65536) >= 8 * 32768);
}

std::string design_warnings(const std::string& platform, const std::vector<std::string>& settings = {}) {
  return fmt::to_string(fmt::join(platforms::Design(platform, settings).graph.warnings, "\n"));
}

TEST_CASE("Credits and tags beyond a link's generation get a warning") {
  CHECK(design_warnings("roce100", {"pcie.gen=3", "pcie.posted_headers=127", "pcie.posted_data=2047"}).empty());
  CHECK_CONTAINS(design_warnings("roce100", {"pcie.gen=3", "pcie.posted_headers=128"}), "allows 127 credits");
  CHECK_CONTAINS(design_warnings("roce100", {"node1.pcie.gpu0.gen=2", "pcie.completion_data=2048"}),
                 "allows 2047 credits on the Gen2 link of gpu0 on node1");
  CHECK(design_warnings("roce100", {"pcie.non_posted_headers=2032", "pcie.tags=768"}).empty());
  CHECK_CONTAINS(design_warnings("roce100", {"pcie.non_posted_headers=2033"}), "allows 2032 credits");
  CHECK_CONTAINS(design_warnings("roce100", {"pcie.tags=769"}), "allows 768 tags");
  CHECK_CONTAINS(design_warnings("roce100", {"pcie.tags=257", "pcie.switch0.gen=3"}),
                 "allows 256 tags on the Gen3 link of switch0");
  CHECK(design_warnings("roce100", {"pcie.tags=512", "pcie.gpu0.gen=3"}).empty());
}

TEST_CASE("No shipped platform has a value that a standard forbids") {
  for (const platforms::ShippedFile& shipped : platforms::shipped_platforms()) {
    INFO(shipped.name);
    CHECK(design_warnings(std::string(shipped.name)).empty());
  }
}

TEST_CASE("Links of 200 Gb/s and more have RS(544), or get a warning") {
  CHECK(design_warnings("roce100", {"link.rate=200Gbps"}).empty());
  for (const char* setting : {"cmac.fec=off", "node1.cmac.fec=correct", "cmac.mode=caui10"}) {
    CHECK_CONTAINS(design_warnings("roce400", {setting}), "without RS(544)");
  }
  CHECK_CONTAINS(design_warnings("roce100", {"cmac.mode=gaui2", "cmac.fec=correct"}), "without RS(544)");
  const auto latency_ns = [](const char* fec) {
    return 1000 * run_on("roce400", fmt::format("write_lat -n 20 --set cmac.fec={}", fec)).result("t_avg_us");
  };
  // It takes 7 cycles to encode and 36 to decode, and two codewords of 5,120 bits take 25.6 ns.
  CHECK(latency_ns("auto") - latency_ns("off") == Approx(((7 + 36) * 3.103) + 25.6).margin(15));
  CHECK_CONTAINS(shell("nicsim run roce100 write_lat --set node0.cmac.fec=rs544").err, "does not align");
}

TEST_CASE("A requester with more READs in flight than its peer takes gets an invalid request error") {
  const report::Results results = Pair{.adjust = [](verbs::QpAttributes& both) {
                                    both.max_remote_reads = 2;
                                  }}.run([](End& end) {
    const std::array reads = {end.request(verbs::Operation::read, 60000), end.request(verbs::Operation::read, 60000),
                              end.request(verbs::Operation::read, 60000)};
    end.qp.post_send(reads);
    CHECK(end.cq.wait().status == verbs::Status::success);
    CHECK(end.cq.wait().status == verbs::Status::success);
    CHECK(end.cq.wait().status == verbs::Status::remote_invalid_request);
  });
  CHECK(results.counters.at("node0.nic.local_ack_timeout_err") == 0);
}

TEST_CASE("A requester that keeps to the limit of READs is never refused, whatever it resends") {
  for (const char* load : {"read_bw -s 9000 -o 1", "read_bw -s 9000 -o 3", "atomic_bw -o 2"}) {
    const Outcome outcome = run(fmt::format(
        "{} -n 150 -u 3 --fault drop:rate=0.02 --fault duplicate:rate=0.05 --fault delay:rate=0.02,by=40us", load));
    CHECK(outcome.total("duplicate_request") > 0);
    CHECK(outcome.total("resp_invalid_request") == 0);
  }
}

TEST_CASE("A poll of an ERNIC's CQ gives all that is there, so a program that then sleeps misses nothing") {
  const Outcome outcome =
      shell("nicsim exec ernic --on node1 'ib_send_bw -b -e -s 1024' --on node0 'ib_send_bw -b -e -s 1024 node1'");
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  CHECK_CONTAINS(outcome.out, "node0:  1024       1000");
}

}  // namespace
}  // namespace nicsim::test
