#include <fmt/format.h>

#include <set>

#include "models/network/graph.h"
#include "sim/error.h"
#include "tests/support/process.h"
#include "tests/support/test.h"
#include "workloads/flow_list.h"
#include "workloads/trace_file.h"

namespace nicsim::test {
namespace {

using workloads::Dialect;

workloads::FlowList list_in(const std::string& text, const workloads::FlowReading& reading = {}) {
  return workloads::read_flows(text, "f", reading, {4, {}, 0xFF, 400e9, {}, 1024});
}

std::vector<std::uint64_t> sizes_drawn_from(const std::string& text, std::optional<std::uint64_t> packet_B = {}) {
  std::vector<std::uint64_t> sizes_B;
  for (const workloads::Flow& flow : list_in(text, {{}, packet_B, 200, 0.3, 1}).flows) {
    sizes_B.push_back(flow.size_B);
  }
  return sizes_B;
}

network::Graph topology_in(const std::string& text) {
  sim::Settings settings;
  settings.set("file", write_file("topology.txt", text), "--set");
  return network::read_graph({sim::Params(settings)}, {sim::Params(settings)});
}

sim::Time last_time_in(const std::string& times) {
  std::string text = "time;qp;operation;region;offset;size\n";
  for (const std::string& time : sim::split(times, ' ')) {
    text += time + ";0;write;0;0;64\n";
  }
  return workloads::parse_trace(text, "f").requests.back().at;
}

TEST_CASE("An htsim start needs its dialect only where picoseconds and microseconds both fit") {
  const auto matrix = [](const char* start) {
    return fmt::format("Nodes 3\nConnections 2\n1->0 id 1 start 0 size 200\n2 -> 0 id 2 start {} size 200\n", start);
  };
  CHECK_THROWS_WITH(list_in(matrix("50")), Catch::StartsWith("f:4: the start fits two dialects; add --dialect htsim"));
  CHECK(list_in(matrix("50"), {Dialect::htsim, {}, {}, {}}).flows.back().start == sim::Time(50'000));
  CHECK(list_in(matrix("50"), {Dialect::uet_htsim, {}, {}, {}}).flows.back().start == 50us);
  CHECK(list_in(matrix("0.000000")).flows.back().start == 0us);
  // As microseconds this would be past the limit of 30 minutes.
  CHECK(list_in(matrix("2000000000")).flows.back().start == 2ms);
  CHECK(list_in(matrix("50 msg")).flows.back().start == 50us);
}

TEST_CASE("Messages with one id share a connection") {
  const workloads::FlowList list = list_in(
      "Connections 3\n0->1 id 7 msg start 0 size 5\n0->1 id 8 msg 1 start 0 size 5\n0->1 id 7 start 0 size 6 msg 2\n");
  CHECK(list.connection_of(1) == 1);
  CHECK(list.connection_of(2) == 0);
  CHECK_THROWS_WITH(list_in("Connections 2\n0->1 id 1 msg start 0 size 5\n0->2 id 1 msg start 0 size 5\n"),
                    Catch::StartsWith("f:3: connection 1 joins other nodes in line 2"));
  CHECK_THROWS_WITH(list_in("Connections 1\n0->1 msg start 0 size 5\n"), Catch::Contains("needs the id"));
}

TEST_CASE("The unit in a header counts, and a title's words do not") {
  const std::vector decimal = sizes_drawn_from("0 0\n10000 0.5\n1000000 1\n");
  for (const char* header : {"size_KB cdf", "# Flow size (kB), share", "KB,CDF", "Sizes in kilobytes\n\nx y"}) {
    INFO(header);
    CHECK(sizes_drawn_from(std::string(header) + "\n0 0\n10 0.5\n1000 1\n") == decimal);
  }
  CHECK(sizes_drawn_from("size [MB];share\n0;0%\n0,01;50%\n1;100%\n") == decimal);
  CHECK(sizes_drawn_from("Web search, from 10 KB to 1 MB\n0 0\n10000 0.5\n1,000,000 1\n") == decimal);
  CHECK(sizes_drawn_from("size_KiB cdf\n2 1\n").front() == 2048);
  const workloads::Flow flow = list_in("1\nsrc dst pg size_KB start_us\n1 0 3 1.5 20\n").flows.front();
  CHECK(flow.size_B == 1500);
  CHECK(flow.start == 20us);
}

TEST_CASE("The share may come first whatever the unit of the sizes") {
  const std::vector expected = sizes_drawn_from("0 0\n20000 0.5\n100000 1\n");
  for (const char* header : {"cdf size_KB", "# Cumulative probability, flow size (kB)", "CDF,KB", "cdf size_K"}) {
    INFO(header);
    CHECK(sizes_drawn_from(std::string(header) + "\n0 0\n0.5 20\n1 100\n") == expected);
  }
  CHECK(sizes_drawn_from("# CDF of sizes in KB\n0 0\n20 0.5\n100 1\n") == expected);
  CHECK(sizes_drawn_from("percent size_MB\n0 0\n50 0.02\n100 0.1\n") == expected);
  CHECK(sizes_drawn_from("size_MB percent\n0 0\n0.5 20\n1 100\n") == sizes_drawn_from("0 0\n5e5 0.2\n1e6 1\n"));
  for (const std::string header : {"cdf size_KB", "# Sizes in KB"}) {
    CHECK(sizes_drawn_from(header + "\n0 10\n0.5 20\n1 50\n") == sizes_drawn_from("1e4 0\n2e4 0.5\n5e4 1\n"));
  }
  CHECK_THROWS_WITH(sizes_drawn_from("size_MB percent\n0.5 20\n1 50\n"), Catch::Contains("add the last row"));
}

TEST_CASE("Bits and bare prefixes in a header are not taken for bytes") {
  CHECK(sizes_drawn_from("# Flow sizes, in kilobytes\n2 1\n").front() == 2000);
  CHECK(sizes_drawn_from("size_K cdf\n2 1\n").front() == 2000);
  CHECK(sizes_drawn_from("size_Ki cdf\n2 1\n").front() == 2048);
  CHECK(sizes_drawn_from("size_kbit cdf\n2 1\n").front() == 250);
  CHECK(sizes_drawn_from("# A fat tree of size k=4\n2 1\n").front() == 2);
  CHECK(list_in("1\nsrc dst pg size_Mbit start\n1 0 3 2 0\n").flows.front().size_B == 250'000);
  CHECK_THROWS_WITH(sizes_drawn_from("size_bits cdf\n800 1\n"), Catch::Contains("in bits; divide them by 8"));
}

TEST_CASE("No more nodes are advised than a fat tree's radix allows") {
  const std::string tree = " --set network.topology=fat_tree --set network.radix=4";
  CHECK_CONTAINS(shell("nicsim run roce100 write_lat --to 15" + tree).err, "--set nodes=16");
  CHECK_CONTAINS(shell("nicsim run roce100 write_lat --to 16" + tree).err, "choose from node0 to node1\n");
}

TEST_CASE("pFabric's distributions count packets, and Homa's begin with their mean") {
  const std::string packets = "4 1 0\n4 1 0.1\n20 1 0.4\n9000 1 1\n";
  CHECK(sizes_drawn_from(packets) == sizes_drawn_from("5840 0\n5840 0.1\n29200 0.4\n13140000 1\n"));
  CHECK(sizes_drawn_from(packets, 1) == sizes_drawn_from("4 0\n4 0.1\n20 0.4\n9000 1\n"));
  CHECK_THROWS_WITH(sizes_drawn_from(",size,cdf\n0,100,0.5\n1,2000,1\n"), Catch::StartsWith("f:3: three columns"));
  const std::string rows = "100 0.5\n2000 1.0\n";
  CHECK(sizes_drawn_from("1234.5\n" + rows) == sizes_drawn_from(rows));
  const workloads::FlowList warned = list_in("1234.5\n" + rows, {{}, {}, 1, 0.3});
  CHECK_CONTAINS(warned.warnings.at(0), "f:1: this mean of 1234.5 B is not used");
  // Half of 100 B and half of 2000 B have this mean, so the rows are steps.
  const std::vector steps = sizes_drawn_from("1050\n" + rows);
  CHECK(std::set(steps.begin(), steps.end()) == std::set<std::uint64_t>{100, 2000});
}

TEST_CASE("A spoilt row of a distribution passes for no title, comment or mean") {
  for (const char* row : {"NaN,0", "#DIV/0!,0", "about 100,0", ",0"}) {
    CHECK_THROWS_WITH(sizes_drawn_from(fmt::format("size,cdf\n{}\n200,0.5\n900,1\n", row)), Catch::StartsWith("f:2: "));
  }
  CHECK_THROWS_WITH(sizes_drawn_from("100,0\n#N/A,0.5\n900,1\n"), Catch::StartsWith("f:2: the size is '#n/a'"));
  CHECK_THROWS_WITH(sizes_drawn_from("1 KB 0.5\n9 KB 1\n"), Catch::StartsWith("f:1: three columns"));
  CHECK(sizes_drawn_from("cdf,size\n0.5,200\n1,900\n") == sizes_drawn_from("Hadoop 2015\n200 0.5\n900 1\n"));
}

TEST_CASE("A mark that could part thousands or decimals is refused in every reader") {
  CHECK_THROWS_WITH(last_time_in("0us 1,500us"), Catch::StartsWith("f:3: '1,500us' is ambiguous"));
  CHECK_THROWS_WITH(last_time_in("0us 0,5us 1.500us"), Catch::StartsWith("f:4: '1.500us' is ambiguous"));
  for (const char* times :
       {"0 1.500us", "0 1,5us", "0 1,5000us", "0 1,500us 0,250us", "0 1,500,000ps", "0 1.500,0ns"}) {
    INFO(times);
    CHECK(last_time_in(times) == 1500ns);
  }
  CHECK_THROWS_WITH(workloads::parse_trace("0;0;write;0;0;1.000B", "f"), Catch::Contains("thousands"));
  CHECK_THROWS_WITH(workloads::parse_trace("time,qp,op,mr,offset,size_KB\n0,0,write,0,0,4", "f"),
                    Catch::Contains("the unit 'kb' in the header"));
  CHECK_THROWS_WITH(sizes_drawn_from("1,500 0.5\n2,000 1\n"), Catch::StartsWith("f:1: '1,500' is ambiguous"));
  CHECK_THROWS_WITH(list_in("1\n1 0 3 1,500 0\n"), Catch::StartsWith("f:2: the size is '1,500', which could"));
  CHECK_THROWS_WITH(list_in("1\n1 0 3 1.000 0\n"), Catch::StartsWith("f:2: the size is '1.000', which could"));
  CHECK(list_in("1\n1;0;3;1500;0,002\n").flows.front().start == 2ms);
  CHECK_THROWS_WITH(topology_in("2 0 1\n0 1 100Gbps 1,500ns 0\n"), Catch::Contains(":2: '1,500' is ambiguous"));
}

TEST_CASE("What a refusal of flows advises is enough, and is then taken") {
  const auto refusal = [](const std::string& text, const std::string& options = "") {
    write_file("flow.txt", text);
    return shell("nicsim run roce100 flows flow.txt " + options).err;
  };
  CHECK_CONTAINS(refusal("Nodes 4096\nConnections 2\n3001->0 start 0 size 9\n2002->0 start 0 size 9\n"),
                 "this file needs 3002, and a platform may have at most 1024. Its flows use 3 nodes");
  CHECK_CONTAINS(refusal("Nodes 4096\nConnections 1\n3->0 start 0 size 9\n"), "add --set nodes=4\n");
  const std::string flows = "2\n2 0 5 9 0\n4 0 1 9 0\n";
  CHECK_CONTAINS(refusal(flows, "--set network.links=node0-node1"), "its links say how many there are");
  CHECK_CONTAINS(refusal(flows), "add --set nodes=5\n");
  CHECK_CONTAINS(refusal(flows, "--set nodes=5"), "add --set link.more_lossless=42\n");
  // ASan has a warning of its own for the second simulation, so only nicsim's lines count.
  CHECK(refusal(flows, "--set nodes=5 --set link.more_lossless=42").find("nicsim: ") == std::string::npos);
}

TEST_CASE("PowerTCP's topology files are read, with rates as ns-3 takes them") {
  for (const char* header : {"3 1 1 2", "3 1 1 2 25000000000 25000000000"}) {
    for (const char* link : {"25000000000.0 1us", "2.5e10 1e-06", "25 Gb/s 0,001 ms", "3.125GB/s 1e3ns"}) {
      INFO(link);
      const network::Graph graph = topology_in(fmt::format("{0}\n2\n0 2 {1} 0\n1 2 {1} 0\n", header, link));
      REQUIRE(graph.links().size() == 2);
      CHECK(graph.links().back().rate.bps == 25'000'000'000);
      CHECK(graph.links().back().delay == 1us);
    }
  }
}

TEST_CASE("A wrong count of a topology file is named as the cause") {
  const std::string links = "0 2 100Gbps 1us 0\n1 3 100Gbps 1us 0\n2 4 100Gbps 1us 0\n3 4 100Gbps 1us 0\n";
  CHECK_THROWS_WITH(topology_in("5 3 3\n2 3 4\n" + links),
                    Catch::Contains(":1: the file counts 3 links and lists 4, so line 6 is left out"));
  CHECK_THROWS_WITH(topology_in("5 3 1\n2 3 4\n" + links), Catch::Contains("lists 4, so line 4 is left out"));
  CHECK_THROWS_WITH(topology_in("5 4 4\n2 3 4\n" + links), Catch::Contains("counts 4 switches, and 3 ids come"));
  CHECK(topology_in("5 3 4\n2 3 4\n" + links).switches() == 3);
}

TEST_CASE("A node takes 64 PCIe switches, and the limit of each kind of device is named") {
  std::string chain = "extends = 'roce100'\n[pcie]\nnic0.parent = 'switch63'\n";
  for (int index = 1; index < 64; ++index) {
    chain += fmt::format("switch{}.parent = 'switch{}'\n", index, index - 1);
  }
  write_file("chain.toml", chain);
  // A read passes each further switch and link twice, in 30 ns and 90 ns.
  const std::string load = "dma_read_lat -s 8 -n 5 --window 64";
  CHECK(run_on("chain.toml", load).result("t_min_us") - run(load).result("t_min_us") == within(0.03, 63 * 2 * 0.12));
  CHECK_CONTAINS(shell("nicsim describe chain.toml --set pcie.switch64.parent=socket0").err,
                 "a node may have 64 of this kind, switch0 to switch63");
  CHECK_CONTAINS(shell("nicsim describe roce100 --set pcie.gpu16.lanes=8").err, "may have 16 of this kind");
  CHECK_CONTAINS(shell("nicsim describe roce100 --set pcie.nic32.parent=switch0").err, "nic0 to nic15");
}

}  // namespace
}  // namespace nicsim::test
