#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

TEST_CASE("A call that is refused ends, however little of it the read buffer holds") {
  for (const auto& [size, packets] : {std::pair{"32KiB", 8}, {"8193", 3}}) {
    const Outcome outcome =
        run_on("coyote", fmt::format("coyote_isolation -s {} --set nic.coyote.slot.read_buffer=4KiB", size));
    CHECK(outcome.size("/results") == 6);
    CHECK(outcome.counter("node0.nic.coyote.vfpga1.mmu.refusals") == 5 * packets);
  }
}

TEST_CASE("A tenant of Coyote that is slow is not taken for one that hangs") {
  // The buffers of the first tenant just fit its TLB. The second waits 20 ms for each of its faults.
  const Outcome outcome = run_on("coyote",
                                 "coyote_bw -n 1 --tenants 2 --tenant-sizes 128KiB,132KiB --set host.page_size=4KiB "
                                 "--set nic.coyote.small_tlb.sets=32 --set host.interrupt_time=20ms "
                                 "--set nic.coyote.slot.clock=1MHz");
  CHECK(outcome.result("bw_avg_Gbps") == within(0.02, 512 * 0.001));
  CHECK(outcome.number("/results/1/msg_rate_Mpps") < 1 / 20e3);
  CHECK(outcome.text("/results/1/bottleneck") == "node0.nic.coyote.vfpga1.mmu.fault");
}

TEST_CASE("An FThread that is slow is not taken for one that hangs") {
  const std::string slow = " -n 1 --set nic.centaur.join_interval=100us --set nic.centaur.slot.clock=1MHz";
  // The FPGA polls every 10 ms.
  for (const char* load :
       {"centaur_fthreads", "centaur_pipeline -s 32KiB --ring 8KiB --operators software,copy,software"}) {
    INFO(load);
    CHECK(run_on("centaur", load + slow + " --set nic.centaur.poll_cycles=10000").result("t_min_us") > 9000);
  }
  // The thread that feeds the pipeline waits for room while another takes 10 ms to create each stage.
  const std::string piped = "centaur_pipeline -s 32KiB --ring 8KiB --operators software,transform,transform,copy";
  CHECK(run_on("centaur", piped + slow + " --set host.post_time=10ms").result("t_min_us") > 30'000);
}

TEST_CASE("Coyote names the same bottleneck without shortcuts, also in a short run") {
  for (const char* load : {"-n 2 -s 1024 --set pcie.lanes=8", "-n 7 -s 4160 --stalled 1"}) {
    const Outcome usual = run_on("coyote", fmt::format("coyote_bw {}", load));
    CHECK(usual.text("/results/0/bottleneck") == "node0.pcie");
    CHECK((run_on("coyote", fmt::format("coyote_bw {} --no-shortcuts", load)).out == usual.out));
  }
}

TEST_CASE("The workloads of Coyote and Centaur that stream run for --duration, and take no -n beside it") {
  for (const char* load :
       {"coyote coyote_bw -s 16KiB", "centaur centaur_fthreads", "centaur centaur_pipeline -s 16KiB"}) {
    INFO(load);
    const Outcome outcome = run_on(load, "--duration 150us");
    CHECK(outcome.text("/options/duration") == "150us");
    // A row ends with the first message after that time, and a message takes less than 10 us.
    for (std::size_t row = 0; row < outcome.size("/results"); ++row) {
      const auto cell = [&](const char* column) { return outcome.number(fmt::format("/results/{}/{}", row, column)); };
      CHECK(cell("iterations") / cell("msg_rate_Mpps") == Approx(155).margin(5));
    }
    const Outcome both = shell(fmt::format("nicsim run {} --duration 1ms -n 5", load));
    CHECK(both.status == 2);
    CHECK_CONTAINS(both.err, "-n and --duration both say");
  }
}

}  // namespace
}  // namespace nicsim::test
