#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

void check_refused(const std::string& arguments, const std::string& cause) {
  INFO(arguments);
  const Outcome outcome = shell("nicsim " + arguments);
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  CHECK_CONTAINS(outcome.err, cause);
  CHECK(outcome.err.find("SystemC") == std::string::npos);
  CHECK(outcome.err.find("In file:") == std::string::npos);
}

TEST_CASE("A bad setting or option is refused with its own cause") {
  for (const auto& [options, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--set pcie.lane=8", "did you mean 'pcie.lanes'?"},
           {"--set node1.pcie.lane=8", "did you mean 'node1.pcie.lanes'?"},
           {"--set link.rate=3us", "link.rate: '3us' is a time"},
           {"--set nic.tx_packets=0", "nic.tx_packets: '0' is out of range"},
           {"--set pcie.lanes=3", "choose from 1, 2, 4, 8, 16"},
           {"--set node2.pcie.lanes=8", "node0 to node1"},
           {"--set node1.link.rate=25Gbps", "belongs to the whole platform"},
           {"--set pcie.lanes", "KEY=VALUE"},
           {"--set pcie.mps=4096 --set pcie.posted_data=100", "needs 256 data credits"},
           {"--set nic.tlb.entries=100", "sets of 8 ways"},
           {"--set cmac.mode=caui10 --set cmac.fec=correct", "no RS-FEC"},
           {"--set link.mtu=1500 -m 4096", "needs link.mtu of at least 4192"},
           {"--set gpu.enabled=off --memory gpu", "gpu.enabled"},
           {"--set pcie.gpu2.lanes=8", "there is no gpu1"},
           {"--set pcie.gpu0.parent=switch1", "choose from socket0, socket1, switch0"},
           {"--set pcie.switch0.parent=switch1 --set pcie.switch1.parent=switch0", "below itself"},
           {"--set node0.pcie.nic1.parent=switch0", "give all nodes as many"},
           {"--set pcie.gpu0.acs_redirect=true", "did you mean"},
           {"--set pcie.nic0.mps=4096 --set gpu.enabled=false --set pcie.posted_data=100", "needs 256 data credits"},
           {"--set gpu.bar_size=100MiB", "power of two"},
           {"--set pcie.replay_buffer=256", "takes 280 B"},
           {"-d nic1", "there is no nic1"},
           {"--memory gpu --gpu 1", "gpu1"},
           {"--threads 4 -q 2", "raise -q to at least 4"},
           {"--fault pcie_error:node=0,device=gpu7,rate=0.1", "no device 'gpu7'"},
           {"--fault pcie_error:rate=0.1", "say where and which"},
           {"-t 0", "--tx-depth: '0' is out of range"},
           {"-s 1GiB -q 64", "the limit is 16GiB"},
           {"-s 1MiB --window 4KiB", "at least 1MiB"},
           {"-c UD", "does not take -c UD"},
           {"--verfy", "did you mean '--verify'?"},
           {"--pcap no/such/folder.pcap", "cannot write"},
           {"--fault drop", "needs a selector"},
           {"--fault drip:rate=1", "choose from drop"},
           {"--fault drop:frme=1", "did you mean 'frame'?"},
           {"--fault drop:rate=2", "share from 0 to 1"},
           {"--fault drop:node=2", "from 0 to 1"},
           {"--fault delay:frame=1", "by=5us"}}) {
    check_refused(fmt::format("run roce100 write_bw {}", options), cause);
  }
  check_refused("run roce10 write_bw", "did you mean 'roce100'?");
  check_refused("run roce100 write_b", "did you mean 'write_bw'?");
  check_refused("run roce100", "WORKLOAD is missing");
  check_refused("run roce100 write_lat --memory gpu", "send_lat or read_lat");
  check_refused("run pciebench dma_read_bw -q 2", "takes only -s");
  check_refused("rum", "did you mean 'run'?");
}

TEST_CASE("A bad platform file is refused with its file and line") {
  write_file("b.toml", "extends = \"a.toml\"\n");
  for (const auto& [text, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"[link]\nrate = 100Gbps\n", "a.toml:2:11: this is not valid TOML"},
           {"\nextends = \"./a.toml\"\n", "a.toml:2: extends: the file extends itself"},
           {"extends = \"b.toml\"\n", "a.toml -> b.toml -> a.toml"},
           {"extends = \"c.toml\"\n", "a.toml:1: extends: 'c.toml' is neither"},
           {"[pcie]\n\nlane = 8\n", "a.toml:3: unknown key 'pcie.lane'"},
           {"[pcie]\nlanes = [8]\n", "a.toml:2: pcie.lanes: give one value"},
           {"[pcie]\nlanes = 8\nLanes = 4\n", "is also set at"},
           {"[link]\ndelay = 5\n", "a.toml:2: link.delay: '5' has no unit"},
           {"[link]\ndelay.fitted = \"5ns\"\ndelay.spec = \"6ns\"\n", "link.delay is also set at"},
           {"", "sets nothing"},
           {"format = 2\n", "use a newer nicsim"}}) {
    write_file("a.toml", text);
    check_refused("run a.toml write_bw", cause);
  }
  write_file("a.toml", std::string(2 << 20, '\n'));
  check_refused("describe a.toml", "larger than 1 MiB");
}

TEST_CASE("Files extend one another, and the more recent and more particular setting wins") {
  write_file("site/base.toml", "extends = \"roce100\"\n[pcie]\ngen = 3\n[node1.pcie]\nlanes = 4\ngen = 5\n");
  write_file("site/mine.toml",
             "\xEF\xBB\xBF# saved on Windows\r\n\r\nExtends = 'base.toml'\r\n[LINK]\r\nRate = \"25 gb/s\"\r\n");
  const Outcome outcome = shell(
      "nicsim run site/mine.toml read_lat -n 5 --set node0.pcie.mps=512 --set pcie.mps=128 --set pcie.gen=2 --json");
  REQUIRE(outcome.status == 0);
  CHECK(outcome.text("/config/link.rate") == "25Gbps");
  CHECK(outcome.text("/config/pcie.gen") == "2");
  CHECK(outcome.text("/config/node0.pcie.lanes") == "16");
  CHECK(outcome.text("/config/node1.pcie.lanes") == "4");
  CHECK(outcome.text("/config/node0.pcie.mps") == "512B");
  CHECK(outcome.text("/config/node1.pcie.mps") == "128B");
}

TEST_CASE("roce100 is the reference design, and its file agrees with the declared defaults") {
  const Outcome outcome = run("read_lat -n 1");
  for (const auto& [key, value] : {std::pair{"nodes", "2"},
                                   {"link.rate", "100Gbps"},
                                   {"pcie.gen", "4"},
                                   {"pcie.lanes", "16"},
                                   {"pcie.mps", "256B"},
                                   {"pcie.mrrs", "512B"},
                                   {"pcie.completion_size", "128B"},
                                   {"host.page_size", "4KiB"},
                                   {"iommu.enabled", "true"},
                                   {"iommu.entries", "64"}}) {
    CHECK(outcome.text(fmt::format("/config/{}", key)) == value);
  }
  CHECK(outcome.text("/options/mtu") == "4096");
}

TEST_CASE("A value keeps its label until something overrides it") {
  write_file("a.toml", "extends = 'cx5'\n[pcie]\nlanes.Measured = 8\nmps = { fitted = 128 }\ntags = 64\n");
  CHECK(shell("nicsim describe a.toml --set pcie.gen=5 | awk '/^pcie.(gen|lanes|link_latency|mps|tags) / {print $3}'")
            .out == "set\nmeasured\nfitted\nfitted\nset\n");
}

}  // namespace
}  // namespace nicsim::test
