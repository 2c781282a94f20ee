#include <fmt/format.h>

#include <cmath>

#include "report/calibration/perftest_log.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

TEST_CASE("Each form of perftest's output gives the same rate") {
  const auto table = [](std::string_view unit, std::string_view rate, std::string_view end) {
    return fmt::format(
        "user@host:~$ ib_write_bw -d mlx5_0 peer{2}    RDMA_Write BW Test{2} Mtu : 1024[B]{2}"
        " #bytes #iterations BW peak[{0}] BW average[{0}] MsgRate[Mpps]{2} 65536 5000 {1} "
        "{1}\t\t0.176000{2}user@host:~$ {2}",
        unit, rate, end);
  };
  // 0.176 million messages of 64 KiB a second are 11,000 MiB/s and 92.27 Gb/s.
  for (const std::string& log :
       {table("MB/sec", "11000.00", "\n"), table("MiB/sec", "11000.00", "\r\n"), table("Gb/sec", "92.27", "\n"),
        std::string("{\ntest_info: {\ntest: RDMA_Write_BW_Test,\nMtu: 1024,\n},\nresults: {\nMsgSize: 65536,\n"
                    "n_iterations: 5000,\nBW_peak: 11000.00,\nBW_average: 11000.00,\nMsgRate: 0.176000,\n}\n}\n"),
        std::string(R"({"test_info": {"test": "RDMA_Write_BW_Test", "Mtu": 1024}, "results": {"MsgSize": 65536, )"
                    R"("n_iterations": 5000, "BW_average": 92.27, "MsgRate": 0.176000}})")}) {
    INFO(log);
    const std::vector rows = calibration::parse_log(log, "log");
    REQUIRE(rows.size() == 1);
    CHECK(rows[0].workload == "write_bw");
    CHECK(rows[0].options.at("--mtu") == "1024");
    CHECK(std::abs(rows[0].value - 0.176) < 1e-6);
  }
}

TEST_CASE("Two points are no evidence for a discrete cause") {
  write_file("few.log", "ib_write_lat\n#bytes #iterations t_typical[usec]\n2 1000 1.31\n64 1000 1.35\n128 1000 1.41\n");
  const Outcome fit = shell("nicsim calibrate cx5 few.log");
  CHECK_CONTAINS(fit.out, "cannot tell");
  CHECK(fit.out.find("fits better") == std::string::npos);
}

std::string log_of(const std::string& settings) {
  std::string log;
  for (const std::string workload : {"write_lat", "read_lat", "write_bw"}) {
    const bool is_latency = workload.ends_with("lat");
    const int iterations = is_latency ? 100 : 1000;
    log += fmt::format("$ ib_{}\n#bytes #iterations {}\n", workload, is_latency ? "t_typical[usec]" : "MsgRate[Mpps]");
    for (const int size : {8, 128, 1024, 4096, 16384}) {
      log += fmt::format("{} {} {:.4f}\n", size, iterations,
                         run(fmt::format("{} -s {} -n {} {}", workload, size, iterations, settings))
                             .result(is_latency ? "t_typical_us" : "msg_rate_Mpps"));
    }
  }
  return log;
}

TEST_CASE("A calibrated platform predicts sizes that the logs lack, and a narrow slot is named", "[slow]") {
  for (const std::string slot : {"", " --set pcie.lanes=4"}) {
    const std::string truth = "--set host.post_time=170ns --set link.delay=400ns --set pcie.link_latency=210ns" + slot;
    write_file("perftest.log", log_of(truth));
    const Outcome fit = shell("rm -f calibrated.toml; nicsim calibrate roce100 perftest.log");
    INFO(fit.out << fit.err);
    REQUIRE(fit.status == 0);
    CHECK((fit.out.find("pcie.lanes=4") != std::string::npos) == !slot.empty());
    for (const auto& [load, column] : {std::pair{"write_lat -s 600 -n 100", "t_typical_us"},
                                       {"read_lat -s 9000 -n 100", "t_typical_us"},
                                       {"write_bw -s 300 -n 2000", "msg_rate_Mpps"},
                                       {"write_bw -s 100000 -n 100", "msg_rate_Mpps"}}) {
      INFO(load);
      const double expected = run(fmt::format("{} {}", load, truth)).result(column);
      CHECK(std::abs((run_on("calibrated.toml", load).result(column) / expected) - 1) < 0.02);
    }
  }
}

}  // namespace
}  // namespace nicsim::test
