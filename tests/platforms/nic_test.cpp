#include <fmt/format.h>

#include "tests/support/pair.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

double rate_Mpps(const std::string& arguments) { return run(arguments).result("msg_rate_Mpps"); }

TEST_CASE("A doorbell that carries the request saves its fetch") {
  const Outcome fetched = run("write_lat -n 50");
  const Outcome pushed = run("write_lat -n 50 --set nic.push_size=64");
  CHECK(pushed.total("request_fetches") == 0);
  // Ten cycles to decode are left.
  CHECK(pushed.result("breakdown_ns/fetch") == Approx(20));
  CHECK(fetched.result("t_avg_us") - pushed.result("t_avg_us") ==
        Approx((fetched.result("breakdown_ns/fetch") - 20) / 1000).margin(0.02));
  CHECK(run("write_lat -n 50 -s 33 --set nic.push_size=64").total("pushed_blocks") == 0);
  // Once the NIC is behind, it fetches the rest.
  const Outcome behind = run(
      "send_bw -s 200 -I 200 -n 500 --verify --set nic.push_size=256 --set link.rate=10Gbps --set nic.tx_packets=2");
  CHECK(behind.total("pushed_blocks") > 0);
  CHECK(behind.total("pushed_blocks") < 4 * 500);
}

TEST_CASE("Each thread has its own posting time") {
  for (const unsigned threads : {1U, 2U, 5U}) {
    CHECK(rate_Mpps(fmt::format("write_bw -s 8 -n 2000 --verify --threads {} --set host.post_time=400ns", threads)) ==
          within(0.02, threads * 2.5));
  }
}

TEST_CASE("The rate falls once the QPs' contexts do not fit") {
  const std::string load =
      "read_bw -s 16 --threads 8 --random-qp -t 32 --set host.page_size=2MiB --set nic.contexts.qps=64 --set "
      "nic.contexts.fetches=4 ";
  const Outcome few = run(load + "-q 64 -n 64");
  const Outcome many = run(load + "-q 256 -n 16");
  CHECK(few.total("qp_misses") == 0);
  // Uniform picks find at most a quarter of the contexts, and four fetches of some 750 ns are in flight.
  CHECK(many.counter("node1.nic.contexts.qp_misses") > 4096 * 0.75);
  CHECK(many.result("msg_rate_Mpps") < 4 / 0.7 / 0.75);
  CHECK(few.result("msg_rate_Mpps") > 40);
}

TEST_CASE("A region whose context is not on chip costs a read over PCIe") {
  const std::string load = "send_lat -I 0 -n 20 --loopback";
  // The two ends take turns in the one NIC, each with its own source.
  const Outcome small = run(load + " --set nic.contexts.regions=1");
  CHECK(small.total("region_misses") == 40);
  CHECK(small.result("t_typical_us") - run(load).result("t_typical_us") == within(0.05, 0.74));
}

TEST_CASE("The reorder buffer limits the bytes in flight, and makes reads wait for one another") {
  const double round_trip_ns = 1000 * run("dma_read_lat -s 512 -n 10").result("t_typical_us");
  CHECK(run("dma_read_bw -s 512 -n 2000 --set nic.dma.reorder_buffer=4KiB").result("bw_avg_Gbps") ==
        within(0.04, 4096 * 8 / round_trip_ns));
  const std::string some_miss =
      "dma_read_bw -n 4000 --window 288KiB --set pcie.tags=16 --set iommu.step_cycles=2000 --set "
      "iommu.prefetch_pages=0";
  CHECK(rate_Mpps(some_miss + " --set nic.dma.reorder_buffer=64KiB") < 0.7 * rate_Mpps(some_miss));
}

TEST_CASE("The coalescer joins adjacent writes into one TLP") {
  const std::string load = "write_bw -s 64 -n 1024 -l 32 -Q 32 --verify";
  const Outcome joined = run(load + " --set nic.coalescer.size=256 --set nic.coalescer.wait_cycles=1000");
  CHECK(joined.counter("node1.nic.coalescer.joined_writes") == within(0.03, 768));
  CHECK(run(load).counter("node1.pcie.nic0.tx_tlps") - joined.counter("node1.pcie.nic0.tx_tlps") ==
        joined.counter("node1.nic.coalescer.joined_writes"));
  // A write that nothing follows waits its time out.
  CHECK(run("write_lat -n 20 --set nic.coalescer.size=256 --set nic.coalescer.wait_cycles=500").result("t_typical_us") -
            run("write_lat -n 20").result("t_typical_us") ==
        Approx(1).margin(0.03));
}

TEST_CASE("The data cache saves the reads of a source that fits") {
  const std::string load = "read_bw -s 32KiB -n 100 --verify --set node1.pcie.lanes=2 --set nic.data_cache.size=";
  const Outcome fits = run(load + "32KiB");
  CHECK(fits.result("bw_avg_Gbps") > 85);
  CHECK(run(load + "1KiB").result("bw_avg_Gbps") < 28);
}

TEST_CASE("The data cache forgets a region that is deregistered") {
  const report::Results results = Pair{{"nic.data_cache.size=64KiB", "iommu.enabled=false"}}.run([](End& end) {
    const verbs::Buffer& source = end.host.memory.allocate(100);
    for (const unsigned version : {0U, 1U}) {
      source.write(0, End::pattern(version, 7, 100));
      const verbs::MemoryRegion region = end.host.device.register_memory(source, verbs::Access::kConstant);
      verbs::SendRequest request = end.request(verbs::Operation::write, 100);
      request.segments = {region.segment(0, 100)};
      end.perform(request);
      end.perform(request);
      end.host.device.deregister(region);
      CHECK(end.peer->bytes(0, 100) == End::pattern(version, 7, 100));
    }
  });
  CHECK(results.error == "");
  CHECK(results.counters.at("node0.nic.data_cache.hits") == 2);
}

TEST_CASE("Loopback never reaches the MAC, and pushes back without loss") {
  for (const char* workload : {"write_bw -b", "read_bw", "send_bw -c UC", "send_bw -c UD -s 1000", "atomic_bw"}) {
    const Outcome outcome = run(
        fmt::format("{} -n 100 --loopback --verify --set nic.rx_buffer=32KiB --set pcie.posted_headers=4", workload));
    CHECK(outcome.total("tx_frames") == outcome.total("tx_pause_frames"));
    CHECK(outcome.total("rx_dropped_buffer_full") == 0);
  }
  const Outcome apart = run("write_lat -n 50");
  CHECK(1000 * (apart.result("t_avg_us") - run("write_lat -n 50 --loopback").result("t_avg_us")) ==
        Approx(apart.result("breakdown_ns/mac") + apart.result("breakdown_ns/wire")).margin(22));
}

}  // namespace

}  // namespace nicsim::test
