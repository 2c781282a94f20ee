#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

namespace fs = std::filesystem;

const fs::path kSource = NICSIM_SOURCE_DIR;

struct Point {
  std::string name;
  bool is_fitted = false;
  bool is_off_line_rate = false;
  double error_percent = 0;
};

std::vector<Point> points_of(const Outcome& outcome) {
  std::vector<Point> points;
  for (std::size_t i = 0, count = outcome.size("/rows"); i < count; ++i) {
    const auto at = [&](const char* member) { return fmt::format("/rows/{}/{}", i, member); };
    const double measured = outcome.number(at("measured"));
    points.push_back({outcome.text(at("case")), outcome.text(at("role")) == "fitted",
                      outcome.text(at("off_line_rate")) == "true",
                      100 * (outcome.number(at("simulated")) - measured) / measured});
    CHECK(outcome.number(at("error_percent")) == Approx(points.back().error_percent).margin(1e-6));
    CHECK(!outcome.text(at("source")).empty());
  }
  return points;
}

void check_errors(const std::vector<Point>& points, bool only_off_line_rate) {
  std::vector<double> errors;
  for (const Point& point : points) {
    if (!point.is_fitted && (point.is_off_line_rate || !only_off_line_rate)) {
      errors.push_back(std::abs(point.error_percent));
    }
  }
  std::ranges::sort(errors);
  REQUIRE(errors.size() >= 120);
  CHECK(errors[errors.size() / 2] <= 3);
  CHECK(errors[errors.size() * 9 / 10] <= 10);
}

/// The points whose error is more than one percentage point above the accepted one, or that only one side has.
std::vector<std::string> regressions(const std::vector<Point>& points, const std::string& accepted_text) {
  std::map<std::string, double> accepted;
  std::istringstream lines(accepted_text);
  std::string name;
  for (double error_percent = 0; lines >> error_percent >> std::ws && std::getline(lines, name);) {
    accepted[name] = error_percent;
  }
  std::vector<std::string> grown;
  for (const Point& point : points) {
    if (const auto before = accepted.extract(point.name);
        !before || std::abs(point.error_percent) > std::abs(before.mapped()) + 1) {
      grown.push_back(fmt::format("{} ({:+.2f} %)", point.name, point.error_percent));
    }
  }
  for (const auto& [gone, error_percent] : accepted) {
    grown.push_back(gone);
  }
  return grown;
}

TEST_CASE("The model stays as near to the hardware as the docs say", "[slow]") {
  fs::copy(kSource / "docs/trust/validation.md", scratch());
  const Outcome outcome = shell("nicsim validate --json --docs validation.md");
  REQUIRE(outcome.status == 0);
  const std::vector<Point> points = points_of(outcome);
  // The rows of the fourteen published tables; those of StRoM have two figures each, and those of FpgaNIC four.
  // Shuhai adds its throughputs, three latencies in each of ten rows, the ports and totals of its switch, and peaks.
  constexpr std::size_t kOfShuhai = 108 + (3 * 10) + (3 * (2 + 4 + 6)) + 9 + 3;
  constexpr std::size_t kOfHostLinks = 5 + 1;
  constexpr std::size_t kOfTcp = 1 + 10;
  CHECK(points.size() + outcome.size("/left_out") == 6 + 13 + 6 + 46 + 23 + 48 + 52 + 40 + 48 + (2 * (5 + 15)) +
                                                         (4 * 10) + 46 + 2 + kOfShuhai + kOfHostLinks + kOfTcp);
  CHECK(4 * std::ranges::count(points, true, &Point::is_fitted) <= std::ssize(points));
  check_errors(points, false);
  check_errors(points, true);
  for (const Point& point : points) {
    INFO(point.name);
    CHECK(std::abs(point.error_percent) <= (point.name.starts_with("cx5_latency") || point.name.starts_with("cmac_udp")
                                                ? 5
                                            : point.name.starts_with("cx5_qp") ? 15
                                                                               : 50));
  }
  CHECK(regressions(points, read_file(kSource / "traces/validation/accepted_errors.txt")) ==
        std::vector<std::string>());
  INFO("scripts/validation rewrites the page");
  CHECK(shell(fmt::format("diff validation.md {0}/validation.md && diff -r validation {0}/validation",
                          (kSource / "docs/trust").string()))
            .out == "");
}

TEST_CASE("An error that grows by more than a percentage point is found") {
  const std::string accepted =
      shell(fmt::format("grep cx5_latency {}", (kSource / "traces/validation/accepted_errors.txt").string())).out;
  CHECK(regressions(points_of(shell("nicsim validate --json --only cx5_latency")), accepted).empty());
  // A cable that is 40 ns longer adds over 3 % to each of the three cases that use it.
  CHECK(regressions(points_of(shell("nicsim validate --json --only cx5_latency --set link.delay=230ns")), accepted)
            .size() == 3);
}

TEST_CASE("A validation row's command repeats it, and a mistake is refused") {
  const Outcome outcome = shell("nicsim validate --json --only 'strom_latency: read, 256'");
  CHECK(shell(outcome.text("/rows/0/command") + " --json").result("t_typical_us") ==
        outcome.number("/rows/0/simulated"));
  CHECK(shell("nicsim validate --only nothing").status == 2);
  CHECK(shell("nicsim validate --only cx5_lat --set pcie.lane=8").status == 2);
  CHECK(shell("echo mine > notes.md; nicsim validate --docs notes.md").status == 2);
  CHECK(read_file(scratch() / "notes.md") == "mine\n");
}

double dma_Gbps(const std::string& arguments) {
  return run_on("pciebench", arguments + " -n 2000").result("bw_avg_Gbps");
}

TEST_CASE("DMA bandwidth falls just past each multiple of the payload size") {
  for (const char* workload : {"dma_read_bw", "dma_write_bw"}) {
    const auto at = [&](unsigned size_B) { return dma_Gbps(fmt::format("{} -s {}", workload, size_B)); };
    for (const unsigned multiple_B : {256U, 512U, 768U, 1024U}) {
      INFO(workload << " " << multiple_B);
      const double past = at(multiple_B + 1);
      CHECK(past < 0.98 * at(multiple_B));
      CHECK(past < at(multiple_B + 256));
    }
  }
  CHECK(dma_Gbps("dma_write_bw -s 257 --set pcie.mps=512") > 1.1 * dma_Gbps("dma_write_bw -s 257"));
}

TEST_CASE("DMA reads slow down past the IOTLB's reach, and huge pages undo it") {
  CHECK(dma_Gbps("dma_read_bw --window 256KiB") == within(0.03, 32.4));
  CHECK(dma_Gbps("dma_read_bw --window 1MiB") == within(0.05, 15.2));
  CHECK(dma_Gbps("dma_read_bw --window 16MiB --set host.page_size=2MiB") == within(0.03, 32.5));
}

TEST_CASE("roce400 fills its link, into host and GPU memory") {
  for (const char* memory : {"host", "gpu"}) {
    for (const char* workload : {"write_bw", "read_bw", "send_bw"}) {
      CHECK(run_on("roce400", fmt::format("{} -s 1MiB -n 100 --memory {}", workload, memory)).result("bw_avg_Gbps") ==
            within(0.01, 400.0 * 4096 / (4096 + 82)));
    }
  }
}

TEST_CASE("Every shipped platform labels its values, and survives a change of link, bus or memory", "[slow]") {
  CHECK(shell("(nicsim describe opencapi; nicsim describe enzian) | awk '$3 == \"set\"'").out.empty());
  for (const char* platform :
       {"roce100", "roce400", "cx5", "pciebench", "strom", "apenet", "ernic", "u280", "easynet"}) {
    INFO(platform);
    CHECK(shell(fmt::format("nicsim describe {} | awk '$3 == \"set\"'", platform)).out.empty());
    for (const char* change :
         {"--set link.rate=10Gbps", "--set link.rate=800Gbps", "--set pcie.gen=2 --set pcie.lanes=1",
          "--set pcie.gen=5 --set pcie.lanes=16", "--memory gpu"}) {
      for (const char* workload : {"send_bw -b -n 12", "read_bw -n 12", "dma_read_write_bw -s 64KiB -n 10"}) {
        if (std::string_view(platform) == "ernic" && *workload == 's' && std::string_view(change) == "--memory gpu") {
          continue;
        }
        const Outcome outcome = run_on(platform, fmt::format("{} --verify {}", workload, change));
        // These platforms set values that the standards forbid at that generation or rate.
        const bool is_forbidden =
            std::string_view(change).starts_with("--set pcie.gen=2")
                ? std::string_view(platform) == "roce400"
                : std::string_view(change).ends_with("800Gbps") &&
                      (std::string_view(platform) == "u280" || std::string_view(platform) == "easynet");
        CHECK(outcome.err.empty() != is_forbidden);
        CHECK(outcome.total("resent_packets") == 0);
      }
    }
  }
}

}  // namespace

}  // namespace nicsim::test
