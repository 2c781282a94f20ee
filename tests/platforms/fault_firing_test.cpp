#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

TEST_CASE("A fault's count and time hold for the whole run, and not for each cable") {
  for (const char* load : {"incast --set nodes=5", "write_bw -d 0,1 --set pcie.nic1.parent=switch0"}) {
    for (const auto& [fault, frames] :
         {std::pair{"drop:count=3", 3}, {"drop:time=100us", 1}, {"drop:rate=0.5,count=2", 2}}) {
      const std::string line = fmt::format("{} -s 16KiB -n 40 -u 8 --fault {}", load, fault);
      INFO(line);
      const Outcome outcome = run(line);
      CHECK(outcome.total(".dropped_by_fault") == frames);
      CHECK((run(line + " --no-shortcuts").out == outcome.out));
    }
  }
}

// Both senders send as many frames, so a stream that their cables shared would hit as many on both.
TEST_CASE("A cable does not draw what its neighbour draws with the next seed") {
  std::array<std::vector<double>, 2> duplicates;
  for (int seed = 1; seed <= 5; ++seed) {
    const Outcome outcome = run(
        fmt::format("incast --set nodes=3 -s 64 -n 400 --fault duplicate:opcode=write_only,rate=0.5 --seed {}", seed));
    duplicates[0].push_back(outcome.counter("link1.faults_fired"));
    duplicates[1].push_back(outcome.counter("link2.faults_fired"));
  }
  CHECK(std::ranges::min(duplicates[0]) > 0);
  CHECK(std::vector(duplicates[0].begin() + 1, duplicates[0].end()) !=
        std::vector(duplicates[1].begin(), duplicates[1].end() - 1));
}

TEST_CASE("A fault that never fired is not hidden by another of its kind, or by a natural event") {
  struct Case {
    const char *load, *fires, *misses;
  };
  const char* with_firmware = "roce100 write_bw -n 2 --firmware shipped";
  for (const auto& [load, fires, misses] : std::to_array<Case>({
           {"roce100 write_bw -n 2", "pcie_error:node=0,tlp=200", "pcie_error:node=0,tlp=9999999"},
           {"roce100 write_bw -n 2", "pcie_abort:node=0,read=12", "pcie_abort:node=0,read=9999"},
           {"roce100 write_bw -n 2", "pcie_lose:node=0,read=12", "pcie_lose:node=0,read=9999"},
           {"roce100 write_bw -n 2", "reset:node=1,time=80us", "reset:node=1,time=100s"},
           {"roce100 write_bw -n 2", "unmap:node=1,page=3", "unmap:node=1,page=9999"},
           // Nothing reads the source buffer of the node that is written to.
           {"roce100 write_bw -n 2", "unmap:node=1,page=3", "unmap:node=1,page=20"},
           {"opencapi write_bw -n 2", "unmap:node=1,page=0", "unmap:node=1,page=9999"},
           {"suet store_bw -n 2", "unmap:node=1,page=0", "unmap:node=1,page=9999"},
           {"opencapi write_bw -n 2", "link_error:node=0,slot=100", "link_error:node=0,slot=9999999"},
           {"enzian write_bw -n 2", "link_error:node=0,slot=100", "link_error:node=0,slot=9999999"},
           {with_firmware, "lose_interrupt:node=1,interrupt=3", "lose_interrupt:node=1,interrupt=9999"},
           {with_firmware, "ecc:node=1,time=50us", "ecc:node=1,time=100s"},
           // The reads time out by themselves.
           {"roce100 write_bw -n 2 --set pcie.completion_timeout=50us --set host.memory.latency=100us",
            "pcie_error:node=0,tlp=1", "pcie_lose:node=0,read=9999"},
       })) {
    const std::string line = fmt::format("nicsim run {} --fault {} --fault {} --json", load, fires, misses);
    INFO(line);
    CHECK(shell(line).text("/faults_never_fired") == fmt::format(R"(["{}"])", misses));
  }
}

}  // namespace
}  // namespace nicsim::test
