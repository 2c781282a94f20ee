#include "tests/support/effects.h"

namespace nicsim::test {
namespace {

double coyote_cell(const Outcome& outcome, std::size_t row, const std::string& column) {
  return outcome.number(fmt::format("/results/{}/{}", row, column));
}

// Upstream, 4 KiB take 16 writes with 24 B each, and 8 read requests of 24 B. Gen3 x16 has 128 Gb/s before its coding.
constexpr double kCoyoteLink_Gbps = 128.0 * 128 / 130 * 4096 / (4096 + (24 * 24));

TEST_CASE("Coyote's tenants share the link equally, whatever the size of their messages", "[slow]") {
  for (const auto& [arguments, tenants] : {std::pair{"-n 20", 4U},
                                           {"-n 20 --tenants 2", 2U},
                                           {"-n 8 --set nic.coyote.vfpgas=15", 15U},
                                           {"-n 6 --tenant-sizes 4KiB,16KiB,64KiB,256KiB", 4U}}) {
    INFO(arguments);
    const Outcome outcome = run_on("coyote", fmt::format("coyote_bw {}", arguments));
    REQUIRE(outcome.size("/results") == tenants);
    for (std::size_t row = 0; row < tenants; ++row) {
      CHECK(coyote_cell(outcome, row, "share") == within(0.02, 1.0 / tenants));
      CHECK(coyote_cell(outcome, row, "bw_avg_Gbps") == within(0.05, kCoyoteLink_Gbps / tenants));
    }
  }
}

TEST_CASE("Coyote's turns go by packets, so short ones get less") {
  const Outcome outcome = run_on("coyote", "coyote_bw -n 10 --tenant-sizes 1KiB,64KiB");
  CHECK(coyote_cell(outcome, 1, "share") / outcome.result("share") == within(0.05, 4));
}

TEST_CASE("Coyote's driver serves faults in turn") {
  const Outcome outcome =
      run_on("coyote", "coyote_bw -n 4 --set host.page_size=4KiB --set nic.coyote.small_tlb.sets=1");
  for (std::size_t row = 0; row < 4; ++row) {
    CHECK(coyote_cell(outcome, row, "share") == within(0.05, 0.25));
    CHECK(outcome.text(fmt::format("/results/{}/bottleneck", row)) ==
          fmt::format("node0.nic.coyote.vfpga{}.mmu.fault", row));
  }
}

TEST_CASE("A slow kernel of one's own limits only its tenant, and one that sums up is held in too", "[slow]") {
  write_file("counts.cpp", R"(#include "models/slot/kernel.h"
      using namespace nicsim::slot;
      struct Counts : StreamKernel {
        Counts() : StreamKernel(1, 100) {}
        void begin(const Arguments& arguments) override { last_B = arguments[1]; }
        void process(Beat& beat) override { beat.size_B = beat.is_last ? last_B : 0; }
        unsigned last_B = 0;
      };
      NICSIM_KERNEL(Counts))");
  REQUIRE(shell("nicsim-kernel -o counts.so counts.cpp -O0").status == 0);
  const std::string kernels = " --set nic.coyote.kernels=copy,counts.so";
  // Its one message takes 11 ms.
  const Outcome slow =
      run_on("coyote", "coyote_bw -n 1 -s 72KiB --tenants 2 --set nic.coyote.slot.clock=10MHz" + kernels);
  CHECK(slow.result("bw_avg_Gbps") == within(0.02, 512 * 0.01));
  CHECK(slow.text("/results/0/bottleneck") == "node0.nic.coyote.vfpga0");
  CHECK(coyote_cell(slow, 1, "bw_avg_Gbps") == within(0.02, 512 * 0.01 / 100));
  CHECK(slow.text("/results/1/bottleneck") == "node0.nic.coyote.vfpga1");

  CHECK(run_on("coyote", "coyote_isolation --arguments 0,0x8" + kernels).size("/results") == 6);
  // With no output, there is no write to try.
  CHECK(run_on("coyote", "coyote_isolation" + kernels).size("/results") == 3);
}

TEST_CASE("A stalled tenant of Coyote holds its 8 credits, and slows no other") {
  const Outcome alone = run_on("coyote", "coyote_bw -n 40 --tenants 2");
  const Outcome beside = run_on("coyote", "coyote_bw -n 40 --stalled 2");
  for (std::size_t row = 0; row < 2; ++row) {
    CHECK(coyote_cell(beside, row, "bw_avg_Gbps") == within(0.01, coyote_cell(alone, row, "bw_avg_Gbps")));
    CHECK(coyote_cell(beside, row + 2, "held_KiB") == 8 * 4);
  }
}

TEST_CASE("A tenant of Coyote cannot reach another's memory") {
  for (const char* pages : {"4KiB", "2MiB"}) {
    const Outcome outcome = run_on("coyote", fmt::format("coyote_isolation -s 8KiB --set host.page_size={}", pages));
    CHECK(outcome.size("/results") == 6);
    CHECK(outcome.text("/results/0/name") == "move_rings");
    CHECK(outcome.counter("node0.nic.coyote.vfpga1.failed_calls") == 5);
    CHECK(outcome.counter("node0.nic.coyote.vfpga1.mmu.refusals") == 5 * 2);
    CHECK(outcome.counter("node0.nic.coyote.vfpga0.mmu.faults") == 0);
  }
}

TEST_CASE("Coyote moves pages on faults and on request, and an invalidation waits for packets in flight") {
  const std::string load = "coyote_migration -s 256KiB --set host.page_size=4KiB";
  const Outcome outcome = run_on("coyote", load);
  // Both buffers fault to the card and back. Of the destination, the second half faults back once more.
  CHECK(outcome.counter("node0.nic.coyote.vfpga0.mmu.faults") == Approx((4 * 64) + 32).margin(10));
  // Both go there three times, and the destination a fourth. All that went comes back.
  CHECK(outcome.counter("node0.nic.coyote.migration.from_host_bytes") == 7 * 256 * 1024);
  CHECK(outcome.counter("node0.nic.coyote.migration.to_host_bytes") == 7 * 256 * 1024);
  // Each fault has two interrupts of 2 us.
  CHECK(coyote_cell(outcome, 1, "t_avg_us") > 2 * 64 * 4);
  CHECK(coyote_cell(outcome, 3, "t_avg_us") < 30);

  const std::string waits = "node0.nic.coyote.vfpga0.mmu.invalidation.stall_ns";
  CHECK(run_on("coyote", load + " --set host.memory.latency=30us").counter(waits) > outcome.counter(waits) + 10'000);
}

TEST_CASE("Coyote reconfigures at 800 MB/s, and leaves the next tenant nothing") {
  const Outcome outcome = run_on("coyote", "coyote_time_sharing -s 64KiB --set nic.coyote.bitstream_size=1MiB");
  CHECK(outcome.result("t_avg_us") == within(0.005, (1 << 20) / 800.0));
  CHECK(outcome.counter("node0.nic.coyote.reconfiguration.from_host_bytes") == 4 << 20);
  // Each tenant's pages stay in the TLB, so only the reads of the other's miss.
  CHECK(outcome.counter("node0.nic.coyote.vfpga0.mmu.faults") == 3);
  CHECK(outcome.counter("node0.nic.coyote.vfpga0.mmu.refusals") == 3);
}

TEST_CASE("Coyote gives the same without shortcuts", "[slow]") {
  for (const char* platform : {"coyote", "roce100 --set nic.coyote.vfpgas=2 --set nic.coyote.small_tlb.sets=2"}) {
    for (const char* load : {"coyote_bw -n 4 --tenant-sizes 5001,64KiB", "coyote_isolation -s 9000",
                             "coyote_migration -s 40001 --set host.page_size=4KiB",
                             "coyote_time_sharing -s 70001 --tenants 3 --set nic.coyote.bitstream_size=4KiB"}) {
      INFO(platform << ' ' << load);
      const Outcome usual = run_on(platform, load);
      CHECK(usual.counter("payloads_in_use") == 0);
      CHECK(run_on(platform, fmt::format("{} --no-shortcuts", load)).out == usual.out);
    }
  }
}

TEST_CASE("A reset, or a tenant that hangs, ends Coyote's workloads with a reason", "[slow]") {
  for (const char* load : {"coyote_bw", "coyote_migration", "coyote_time_sharing"}) {
    const Outcome reset = shell(fmt::format("nicsim run coyote {} --fault reset:node=0,time=300us", load));
    CHECK(reset.status == 1);
    CHECK_CONTAINS(reset.err, "has waited since");
  }
  write_file("hangs.cpp", R"(#include "models/slot/kernel.h"
      struct Hangs : nicsim::slot::Kernel {
        nicsim::slot::Traits traits() const override { return {1, 1, true}; }
        bool step(nicsim::slot::Ports&) override { return false; }
      };
      NICSIM_KERNEL(Hangs))");
  const Outcome hung = shell(
      "nicsim-kernel -o hangs.so hangs.cpp -O0 && nicsim run coyote coyote_bw --tenants 2 "
      "--set nic.coyote.kernels=copy,hangs.so --set nic.coyote.slot.clock=10MHz");
  CHECK(hung.status == 1);
  CHECK_CONTAINS(hung.err, "while the others went on");
}

TEST_CASE("Coyote names its limits") {
  for (const auto& [key, value] : {std::pair{"packets", "1"},
                                   {"transfers", "2"},
                                   {"lookup_cycles", "100"},
                                   {"slot.read_buffer", "4KiB"},
                                   {"slot.clock", "50MHz"}}) {
    const Outcome outcome =
        run_on("coyote", fmt::format("coyote_bw -n 6 --tenants 1 --set nic.coyote.{}={}", key, value));
    CHECK(outcome.text("/results/0/relieved_by/0") == fmt::format("nic.coyote.{}", key));
  }
}

TEST_CASE("Coyote refuses what it cannot run") {
  for (const auto& [arguments, remedy] : {std::pair{"roce100 coyote_bw", "use the platform coyote"},
                                          {"coyote coyote_bw --tenants 5", "raise nic.coyote.vfpgas"},
                                          {"coyote coyote_bw --stalled 4", "must run"},
                                          {"coyote coyote_bw -s 0", "--size"},
                                          {"coyote coyote_bw -s 1 --tenant-sizes 2", "leave out -s"},
                                          {"coyote coyote_bw --tenant-sizes 1,,x", "--tenant-sizes"},
                                          {"coyote coyote_bw --set nic.coyote.kernels=none", "needs a kernel"},
                                          {"coyote coyote_bw --arguments 1,key", "only numbers"},
                                          {"coyote coyote_migration --tenants 2", "does not take"}}) {
    const Outcome outcome = shell(fmt::format("nicsim run {}", arguments));
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, remedy);
  }
}

TEST_CASE("Each of Coyote's parameters takes effect", "[slow]") {
  check_effects("coyote", R"(/^nic.coyote/ && !/kernels|memory\./ || /^nic.coyote.memory.(latency|channels)/)",
                std::to_array<std::pair<std::string_view, std::string_view>>(
                    {{"nic.coyote.small",
                      "coyote_bw -n 1 --tenants 1 --set host.page_size=4KiB --set nic.coyote.small_tlb.sets=32"},
                     {"nic.coyote.large", "coyote_migration -s 3MiB --set nic.coyote.large_tlb.sets=2"},
                     {"nic.coyote.memory", "coyote_migration -s 16KiB --set host.page_size=4KiB"},
                     {"nic.coyote.b", "coyote_time_sharing -s 64 -n 1"},
                     {"nic.coyote.port", "coyote_time_sharing -s 64 -n 1 --set nic.coyote.bitstream_size=4KiB"},
                     {"nic.coyote.slot.fifo", "coyote_bw -n 2 --set nic.coyote.slot.write_bursts=1"},
                     {"nic.coyote", "coyote_bw -n 2 -s 16KiB"}}));
}

}  // namespace
}  // namespace nicsim::test
