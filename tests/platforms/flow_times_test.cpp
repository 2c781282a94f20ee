#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"
#include "workloads/flow_ideals.h"

namespace nicsim::test {
namespace {

/// With it no flow is taken to have been alone, so each is simulated again.
constexpr std::string_view kIdleFault = " --fault drop:node=0,frame=100000000";

Outcome timed_flows(const std::string& text, const std::string& options, const std::string& platform = "roce100") {
  write_file("flow.txt", text);
  return run_on(platform, "flows flow.txt --verify " + options);
}

double of_flow(const Outcome& outcome, int flow, std::string_view name) {
  return outcome.result(fmt::format("flows/{}/{}", flow, name));
}

TEST_CASE("A flow that runs alone has a slowdown of 1, on any platform and network") {
  for (const auto& [platform, options] :
       {std::pair{"roce100", ""},
        {"roce400", "--memory gpu --set nodes=4 --set network.topology=fat_tree"},
        {"ernic", ""},
        {"opencapi", ""},
        {"roce100", "--set node0.pcie.lanes=2"},
        {"roce100", "--set network.topology=leaf_spine --set network.uplink_rate=25Gbps"}}) {
    for (const int size_B : {1, 1'500'000}) {
      INFO(platform << ' ' << options << ' ' << size_B);
      const std::string flow = fmt::format("1\n1 0 3 {} 0.001\n", size_B);
      CHECK(timed_flows(flow, options + std::string(kIdleFault), platform).result("slowdown_avg") == 1);
    }
  }
  CHECK(timed_flows("3\n1 0 3 1000 0\n1 0 3 1000 0.001\n0 1 3 90000 0.002\n", "").result("slowdown_p99") == 1);
}

TEST_CASE("The ideal time is what the flow takes in a run of its own") {
  const std::string slow_host = "--set nodes=4 --set node3.pcie.lanes=2 --set nic.cc.algorithm=off";
  const Outcome together = timed_flows("3\n1 0 3 1000000 0\n2 0 3 1000000 0\n3 2 3 1000000 0\n", slow_host);
  const double alone_ns = of_flow(timed_flows("1\n1 0 3 1000000 0\n", slow_host), 0, "completion_ns");
  CHECK(of_flow(together, 0, "ideal_ns") == within(0.005, alone_ns));
  // Two flows share the link to node0, and the third has only its own host to blame.
  CHECK(of_flow(together, 1, "completion_ns") / of_flow(together, 1, "ideal_ns") == within(0.06, 2));
  CHECK(of_flow(together, 2, "ideal_ns") > 3 * alone_ns);
  CHECK(of_flow(together, 2, "ideal_ns") == within(0.02, of_flow(together, 2, "completion_ns")));
  const Outcome lost = timed_flows("1\n1 0 3 1000 0\n", "-u 8 --fault drop:node=1,frame=1");
  CHECK(of_flow(lost, 0, "completion_ns") - of_flow(lost, 0, "ideal_ns") == within(0.02, 4096 << 8));
}

TEST_CASE("Of 100,000 flows about a hundred are simulated again") {
  workloads::FlowList list;
  std::vector<report::FlowTime> flows;
  sim::Random random(1);
  const auto time_of = [](std::uint64_t size_B) { return 4us + sim::Time(80'000 * size_B); };
  while (flows.size() < workloads::kMostFlows) {
    const std::uint64_t size_B = 1000 + random.below(1'000'000);
    list.flows.push_back({.from = 0, .to = 1, .size_B = size_B, .message_B = sim::kMiB});
    flows.push_back({0, 1, size_B, size_B, sim::Time{}, 1s});
  }
  std::vector<report::FlowTime> lone;
  workloads::find_ideal_times(list, flows,
                              {.nic_of = [](std::size_t /*place*/) { return 0U; },
                               .kind_of = [](std::size_t /*place*/) { return 0U; },
                               .simulate =
                                   [&](const workloads::FlowList& few) {
                                     for (const workloads::Flow& flow : few.flows) {
                                       lone.push_back({.completion = time_of(flow.size_B)});
                                     }
                                     return lone;
                                   }});
  // Steps of 10 % cover a factor of 1,000 in 73.
  CHECK(lone.size() < 100);
  CHECK(std::ranges::all_of(
      flows, [&](const report::FlowTime& flow) { return std::chrono::abs(*flow.ideal - time_of(flow.size_B)) < 1ns; }));
}

TEST_CASE("Messages of one connection follow one another") {
  const Outcome outcome =
      timed_flows("Nodes 2\nConnections 2\n0->1 id 1 msg start 0 size 500000\n0->1 id 1 msg start 0 size 500000\n", "");
  // 123 packets with 82 B each, at 0.08 ns a byte.
  CHECK(of_flow(outcome, 1, "completion_ns") - of_flow(outcome, 0, "completion_ns") ==
        within(0.01, (500'000 + 123 * 82) * 0.08));
}

TEST_CASE("A duration ends flows with their bytes so far, and only finished ones have a time") {
  const std::string flows = "4\n1 0 3 1000000000000 0.001\n2 0 3 1000000000000 0.0011\n0 1 3 1000 0.0011\n0 2 3 9 1\n";
  for (const std::string platform : {"roce100", "ernic"}) {
    INFO(platform);
    const Outcome outcome =
        timed_flows(flows, "--set nodes=3 --set nic.cc.algorithm=off --duration 1.3ms --out " + platform, platform);
    // The link to node0 carries 4096 B in 4178 B, from the first flow's start on.
    CHECK(of_flow(outcome, 0, "done_B") + of_flow(outcome, 1, "done_B") == within(0.04, 300e3 / 0.08 * 4096 / 4178));
    CHECK(of_flow(outcome, 2, "done_B") == 1000);
    CHECK(of_flow(outcome, 3, "done_B") == 0);
    CHECK(outcome.result("iterations") == 1);
    CHECK(outcome.result("t_max_us") == Approx(of_flow(outcome, 2, "completion_ns") / 1000));
    CHECK(outcome.text("/results/2/name") == "unfinished");
    CHECK(outcome.number("/results/2/iterations") == 3);
    CHECK(outcome.counter("payloads_in_use") == 0);
    CHECK_CONTAINS(read_file(scratch() / platform / "flows.csv"),
                   fmt::format("all,1,0,1000000000000,1000000.0,,,,{:.0f},false\n", of_flow(outcome, 0, "done_B")));
  }
  const std::string cut = "--set nodes=3 --duration 1.15ms";
  CHECK(timed_flows(flows, cut + " --no-shortcuts").out == timed_flows(flows, cut).out);
  CHECK(timed_flows("1\n1 0 3 9000 0\n", "--duration 1s").result("t_avg_us") ==
        timed_flows("1\n1 0 3 9000 0\n", "").result("t_avg_us"));
  write_file("flow.txt", flows);
  CHECK_CONTAINS(shell("nicsim run roce100 flows flow.txt --set nodes=3 -D 1ms").err, "the first flow starts at 1ms");
  write_file("trace.csv", "0,0,write,0,0,64\n");
  CHECK_CONTAINS(shell("nicsim run roce100 replay trace.csv -D 1ms").err, "replay does not take --duration");
}

TEST_CASE("Ctrl-C of flows gives the rows so far") {
  write_file("flow.txt", "2\n1 0 3 1000000000000 0\n0 1 3 1000 0\n");
  const Outcome stopped = shell(
      "timeout 200 nicsim run roce100 flows flow.txt --json --pcap f.pcap & until [ -s f.pcap ] && "
      "[ $(stat -c %s f.pcap) -gt 3000000 ] || ! kill -0 $!; do sleep 0.01; done; kill -INT $!; wait $!");
  CHECK(stopped.text("/status") == "incomplete");
  CHECK(of_flow(stopped, 0, "done_B") > 2e6);
  CHECK(stopped.result("iterations") == 1);
  CHECK(stopped.result("slowdown_avg") >= 1);
  CHECK(stopped.text("/results/2/name") == "(incomplete) unfinished");
}

TEST_CASE("With NVIDIA's marking thresholds a short flow beside long ones waits for a short queue") {
  const Outcome outcome =
      run("flows " NICSIM_SOURCE_DIR "/traces/flows/short_beside_long.txt --dialect hpcc --set nodes=4");
  CHECK(outcome.text("/config/switch.ecn_min") == "150000B");
  CHECK(outcome.text("/config/switch.ecn_max") == "1500000B");
  // The queue at which marking begins takes 12 us to leave, and a lone flow takes about 4 us.
  CHECK(outcome.number("/results/1/t_typical_us") < 4 + 150'000 * 0.08 / 1000);
}

}  // namespace
}  // namespace nicsim::test
