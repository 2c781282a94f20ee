// Each file of traces/awkward, through the command.

#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

Outcome among_awkward_files(const std::string& words) {
  return shell(fmt::format("cd {}/traces/awkward && nicsim {}", NICSIM_SOURCE_DIR, words));
}

TEST_CASE("An awkward file that cannot be taken is refused for its true cause") {
  for (const auto& [words, cause] : std::to_array<std::pair<const char*, const char*>>({
           {"run racks.toml write_bw -n 20", "racks.toml:5: link.rate: the topology file"},
           {"run roce100 flows start_in_us.cm --set nodes=3", "--dialect uet-htsim"},
           {"run roce100 replay thousands.csv", "thousands.csv:3: '1,500us' is ambiguous"},
           {"run roce100 flows wide_sparse.cm", "at most 1024"},
           {"run roce100 write_lat --set network.file=short_link_count.txt",
            "short_link_count.txt:1: the file counts 3 links and lists 4, so line 6 is left out"},
       })) {
    const Outcome refused = among_awkward_files(words);
    CHECK(refused.status == 2);
    CHECK_CONTAINS(refused.err, cause);
  }
}

TEST_CASE("An awkward file of flows gives the starts and sizes that its author meant") {
  const auto flows = [](const std::string& words) { return among_awkward_files("run roce100 flows --json " + words); };
  CHECK(flows("start_in_us.cm --set nodes=3 --dialect htsim").result("flows/1/start_ns") == Approx(0.05));
  CHECK(flows("start_in_us.cm --set nodes=3 --dialect uet-htsim").result("flows/1/start_ns") == 50'000);
  // Half of the flows lie evenly up to 10 kB and half up to 1000 kB. The mean of 100 has a deviation of 32 kB.
  CHECK(flows("sizes_in_KB.txt --load 0.3 -n 100").result("size_B") == Approx(255'000).margin(96'000));
  CHECK(flows("leading_mean.txt --load 0.3 -n 10").result("size_B") <= 2000);
  CHECK(flows("three_columns.txt --load 0.3 -n 2").result("size_B") >= 4 * 1460);
  CHECK(flows("messages.cm").result("iterations") == 2);
  // The first flow has the line to itself from 1 ms to 2 ms.
  const Outcome endless = flows("endless_flows.txt --dialect hpcc --set nodes=3 --duration 2ms");
  CHECK(endless.result("flows/0/done_B") == within(0.02, 12.5e6 * 4096 / (4096 + 82)));
}

TEST_CASE("An awkward topology and a tree of twenty switches are taken") {
  const Outcome narrow = among_awkward_files("run roce100 write_bw -n 40 --set network.file=four_counts.txt --json");
  CHECK(narrow.result("bw_avg_Gbps") == within(0.03, 25.0 * 4096 / (4096 + 82)));
  CHECK_CONTAINS(among_awkward_files("describe twenty_switches.toml").out, "pcie.switch19.parent");
}

}  // namespace
}  // namespace nicsim::test
