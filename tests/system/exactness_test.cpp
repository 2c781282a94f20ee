#include <fmt/format.h>

#include "sim/quantity.h"
#include "sim/random.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

/// A block joins the test by adding the values here that make it contend, stall or run at an odd rate.
constexpr auto kVariations = std::to_array<std::pair<const char*, const char*>>({
    {"link.rate", "10Gbps|40Gbps|400Gbps"},
    {"link.delay", "1ns|333ns|2us"},
    {"link.flow_control", "pause"},
    {"link.ip", "v6"},
    {"cmac.tx_fifo", "64|16KiB"},
    {"nic.clock", "250MHz|322.265625MHz|1.1GHz"},
    {"nic.width", "128|2048"},
    {"nic.tx_buffer", "8KiB|20KiB"},
    {"nic.tx_packets", "1|5"},
    {"nic.rx_buffer", "96KiB"},
    {"nic.rx_packets", "1|4"},
    {"nic.fetches", "1|2"},
    {"nic.receive_prefetch", "1|3"},
    {"nic.ack_interval", "1|3"},
    {"nic.recovery", "selective_repeat"},
    {"nic.dma.tx_cycles", "1|200"},
    {"nic.dma.write_buffer", "4KiB"},
    {"nic.tlb.entries", "0|4|16"},
    {"nic.tlb.walkers", "1|3"},
    {"pcie.gen", "2|3|5"},
    {"pcie.lanes", "1|4|8"},
    {"pcie.mps", "128|512"},
    {"pcie.mrrs", "128|4096"},
    {"pcie.completion_size", "64|512"},
    {"pcie.tags", "1|3|20"},
    {"pcie.posted_headers", "1|5"},
    {"pcie.posted_data", "32|100"},
    {"pcie.non_posted_headers", "1|2|7"},
    {"pcie.non_posted_data", "1"},
    {"pcie.completion_headers", "1|6"},
    {"pcie.completion_data", "32|70"},
    {"pcie.link_latency", "1ns|37ns|400ns"},
    {"pcie.credit_latency", "1ns|300ns"},
    {"pcie.switch_latency", "0|200ns"},
    {"pcie.root_cycles", "1|777"},
    {"iommu.enabled", "false"},
    {"iommu.entries", "0|4"},
    {"iommu.walkers", "1|2"},
    {"iommu.prefetch_pages", "0|9"},
    {"iommu.walk_cache_entries", "0"},
    {"host.clock", "50MHz|3.3GHz"},
    {"host.page_size", "64KiB|2MiB"},
    {"host.post_time", "3ns|1us"},
    {"host.poll_time", "7ns|300ns"},
    {"host.mmio_buffers", "1"},
    {"host.memory.latency", "1ns|700ns"},
    {"host.memory.bandwidth", "30Gbps|170Gbps"},
    {"gpu.memory.bandwidth", "20Gbps"},
});

std::string random_run(sim::Random& random) {
  const auto pick = [&](std::string_view choices) {
    const std::vector<std::string> all = sim::split(choices, '|');
    return all[random.below(all.size())];
  };
  const std::string workload = pick("write_bw|read_bw|send_bw|write_bw|read_bw|atomic_bw|write_lat|read_lat|send_lat");
  std::string line = fmt::format("{} -n {} -m {} -u 9 --verify --seed {}", workload, 5 + random.below(8),
                                 pick("256|1024|4096"), random.below(1000));
  if (workload != "atomic_bw") {
    line += fmt::format(" -s {} --offset {}", pick("1|64|700|4096|9001|32KiB"), pick("0|0|3|4000"));
  }
  line += workload.ends_with("bw") ? pick("| -b| -q 3| -b -q 2") : "";
  line += random.chance(0.3) ? " --window 8MiB" : "";
  line += workload == "write_lat" ? "" : pick("||| --memory gpu| --set gpu.enabled=false");
  line += pick(
      "||| --fault drop:rate=0.01| --fault reorder:rate=0.02 --fault duplicate:rate=0.05| --fault corrupt:rate=0.01");
  for (const auto& [key, values] : kVariations) {
    if (random.chance(0.12)) {
      line += fmt::format(" --set {}{}={}", std::string_view(key).starts_with("link") ? "" : pick("||node0.|node1."),
                          key, pick(values));
    }
  }
  return line;
}

void check_shortcuts(std::uint64_t seed) {
  sim::Random random(seed);
  for (std::uint64_t i = 0; i < property_cases(); ++i) {
    const std::string line = random_run(random);
    INFO("nicsim run roce100 " << line);
    const Outcome quick = run(line + " --pcap quick.pcap");
    const Outcome slow = run(line + " --pcap slow.pcap --no-shortcuts");
    REQUIRE((quick.out == slow.out));
    REQUIRE((read_file(scratch() / "quick.pcap") == read_file(scratch() / "slow.pcap")));
    REQUIRE(quick.total("credits_missing") == 0);
    REQUIRE(quick.counter("payloads_in_use") == 0);
  }
}

TEST_CASE("Shortcuts change no result or frame (first seed)") { check_shortcuts(1); }
TEST_CASE("Shortcuts change no result or frame (second seed)") { check_shortcuts(2); }

TEST_CASE("The same input and seed give the same bytes, and another seed does not") {
  const std::string line = "send_bw -s 5000 -n 50 -q 2 -u 4 --window 1MiB --fault drop:rate=0.01 --pcap ";
  const Outcome first = run(line + "first.pcap");
  CHECK(run(line + "again.pcap").out == first.out);
  run(line + "other.pcap --seed 2");
  CHECK(shell("cmp first.pcap again.pcap").status == 0);
  CHECK(shell("cmp first.pcap other.pcap").status == 1);
}

TEST_CASE("Verifying and capturing change no result") {
  for (const std::string line :
       {"write_bw -s 9000 -n 40", "send_lat -s 100 -n 40", "read_lat -s 9000 -n 40 --window 4MiB"}) {
    CHECK(run(line + " --verify --pcap c.pcap").out == run(line).out);
  }
}

}  // namespace
}  // namespace nicsim::test
