// A setting is treated alike wherever it comes from, and one that does nothing is reported.

#include <fmt/format.h>

#include <set>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

/// `KEY=VALUE` pairs, as options and as a file that extends `base`. Both begin with the platform.
std::array<std::string, 2> both_ways(const std::string& base, const std::string& settings) {
  std::string options = base;
  std::string text = fmt::format("extends = '{}'\n", base);
  for (const std::string& setting : sim::split(settings, ' ')) {
    options += " --set " + setting;
    text += fmt::format("{}'\n", std::string(setting).insert(setting.find('=') + 1, "'"));
  }
  write_file("settings.toml", text);
  return {options, "settings.toml"};
}

TEST_CASE("A key whose feature is off is reported, from a file, from --set and for one node") {
  for (const auto& [settings, need] : std::to_array<std::pair<const char*, const char*>>({
           {"iommu.enabled=false iommu.entries=8", "iommu.enabled=true"},
           {"node1.iommu.enabled=false node1.iommu.walkers=2", "iommu.enabled=true"},
           {"iommu.enabled=false nic.ats.enabled=true", "iommu.enabled=true"},
           {"node0.nic.ats.entries=16", "nic.ats.enabled=true"},
           {"node1.nic.ernic.qps=64", "nic.model=ernic"},
           {"node1.nic.model=ernic node1.nic.tlb.entries=8", "a NIC other than an ERNIC"},
           {"node1.host.cache.ways=4", "host.cache.size"},
           {"nic.data_cache.ways=4", "nic.data_cache.size"},
           {"nic.coalescer.wait_cycles=4", "nic.coalescer.size"},
           {"node1.nic.firmware.clock=1GHz", "firmware"},
           {"gpu.enabled=false gpu.memory.latency=1us", "gpu.enabled=true"},
           {"node0.nic.cc.delay_target=1ms", "nic.cc.algorithm=delay"},
           {"node0.pcie.lanes=2 node1.pcie.lanes=2 pcie.lanes=8", "a node that has no value of its own"},
           {"switch.ecn_min=0", "a switch"},
       })) {
    const std::string last = sim::split(settings, ' ').back();
    for (const std::string& platform : both_ways("roce100", settings)) {
      const Outcome outcome = run_on(platform, "write_lat -n 2 -s 64");
      REQUIRE(outcome.size("/warnings") == 1);
      CHECK_CONTAINS(outcome.text("/warnings/0"),
                     fmt::format("{} changes nothing without {}", last.substr(0, last.find('=')), need));
    }
  }
  CHECK_CONTAINS(shell("nicsim describe settings.toml").err, "settings.toml:2: switch.ecn_min changes nothing");
}

TEST_CASE("A key that acts on some node is not reported, and neither is one of a shipped platform") {
  for (const char* line : {"write_lat -n 2 --set iommu.entries=8 --set node1.iommu.enabled=false",
                           "write_lat -n 2 --set iommu.enabled=false --set gpu.enabled=false",
                           "write_lat -n 2 --set nic.firmware.clock=1GHz --firmware node1=shipped"}) {
    INFO(line);
    CHECK(run(line).size("/warnings") == 0);
  }
}

TEST_CASE("A link's rate beside a topology file is refused, from a file as from --set") {
  const std::string file = fmt::format("network.file={}/traces/flows/two_racks.txt", NICSIM_SOURCE_DIR);
  for (const char* setting : {" link.rate=10Gbps", " link.delay=7ns"}) {
    for (const std::string& platform : both_ways("roce100", file + setting)) {
      const Outcome refused = shell(fmt::format("nicsim run {} write_bw -n 20", platform));
      CHECK(refused.status == 2);
      CHECK_CONTAINS(refused.err, "the topology file gives each link its own");
    }
  }
  // What a platform had before it was given the topology cannot be taken out, and so is only reported.
  both_ways("roce100", "link.rate=10Gbps");
  CHECK_CONTAINS(run_on("settings.toml", "write_lat -n 2 --set " + file).text("/warnings/0"),
                 "link.rate changes nothing");
}

TEST_CASE("A workload leaves the user's kernels in place, from a file as from --set") {
  REQUIRE(
      shell(fmt::format("nicsim-kernel -o sum.so {}/examples/kernels/running_sum.cpp -O0", NICSIM_SOURCE_DIR)).status ==
      0);
  for (const std::string& platform : both_ways("strom", "nic.kernels=./sum.so")) {
    INFO(platform);
    CHECK(shell(fmt::format("nicsim run {} strom_filter -n 1 -s 4KiB --json", platform)).text("/config/nic.kernels") ==
          "./sum.so");
    CHECK(shell(fmt::format("nicsim run {} kernel copy -n 1", platform)).status == 2);
    CHECK(shell(fmt::format("nicsim run {} kernel sum.so -n 1 -s 4KiB", platform)).status == 0);
  }
}

TEST_CASE("An IOMMU that is off, and the TLB that an ERNIC lacks, take no time and no memory") {
  const auto same = [](const std::string& line, const std::string& settings) {
    const Outcome plain = run(line);
    const Outcome changed = run(line + settings);
    CHECK(changed.number("/sim_time_ns") == plain.number("/sim_time_ns"));
    CHECK(changed.result("bw_avg_Gbps") == plain.result("bw_avg_Gbps"));
    CHECK(changed.number("/on_chip_bits") == plain.number("/on_chip_bits"));
  };
  same("read_bw -n 20 --set iommu.enabled=false",
       " --set iommu.read_slots=1 --set iommu.lookup_cycles=5000 --set iommu.invalidation_interval=1us");
  same("read_bw -n 20 --set nic.model=ernic", " --set nic.tlb.lookup_cycles=5000 --set nic.tlb.entries=65536");
}

TEST_CASE("Random replacement follows the seed") {
  // With one huge page and a fixed stride, nothing else of these runs is drawn.
  for (const auto& [line, counter] :
       {std::pair{"write_bw -s 64 -n 40 -q 12 -t 1 --set nic.contexts.qps=8 --set nic.contexts.replacement=",
                  "node1.nic.contexts.qp_misses"},
        {"write_bw -s 64 -n 400 -t 1 --window 48KiB --stride 4KiB --set nic.tlb.max_page_size=4KiB --set "
         "nic.tlb.prefetch_pages=0 --set nic.tlb.entries=8 "
         "--set nic.tlb.replacement=",
         "node1.nic.tlb.misses"}}) {
    const auto misses = [&](const char* policy) {
      std::set<double> found;
      for (int seed = 1; seed <= 4; ++seed) {
        found.insert(run(fmt::format("{}{} --set host.page_size=1GiB --seed {}", line, policy, seed)).counter(counter));
      }
      return found.size();
    };
    INFO(line);
    CHECK(misses("lru") == 1);
    CHECK(misses("random") > 1);
  }
}

TEST_CASE("An aborted read of a page table is not called an unmapped page") {
  int walks_hit = 0;
  for (int read = 1; read <= 6; ++read) {
    const Outcome outcome =
        shell(fmt::format("nicsim run roce100 write_bw -n 1 -s 64 --fault pcie_abort:node=1,read={}", read));
    INFO(outcome.err);
    CHECK(outcome.err.find("is not mapped") == std::string::npos);
    walks_hit += outcome.err.find("the bus refused a read of its page table") != std::string::npos ? 1 : 0;
  }
  // The responder's first walk reads four levels.
  CHECK(walks_hit == 4);
  // The requester's first read is of its request. Its status alone would not tell the cause.
  CHECK_CONTAINS(shell("nicsim run roce100 write_bw -n 1 -s 64 --fault pcie_abort:node=0,read=2 --json").text("/error"),
                 "the bus refused a read of its page table");
}

}  // namespace
}  // namespace nicsim::test
