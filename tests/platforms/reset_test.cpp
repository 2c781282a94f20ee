#include <fmt/format.h>

#include <algorithm>

#include "config/quantity.h"
#include "sim/random.h"
#include "tests/support/pair.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

constexpr std::uint32_t kFlood_B = 1 << 20;

struct ResetCase {
  std::vector<std::string> settings;
  std::string kind;
  unsigned victim = 0;
  verbs::Operation operation{};
  std::uint64_t after_ns = 0;
  bool shortcuts = true;
};

/// Data flows into the victim's memory when its NIC is reset. Returns what went wrong, or else what was seen.
class ResetRun {
 public:
  explicit ResetRun(ResetCase chosen) : case_(std::move(chosen)) {}

  std::string run() {
    const platforms::Design design("roce100", case_.settings);
    platforms::Platform platform(design, {.shortcuts = case_.shortcuts,
                                          .faults = {fmt::format("reset:node={},kind={},time={}ns", case_.victim,
                                                                 case_.kind, kStart / 1ns + case_.after_ns)}});
    const report::Results results = platform.run([this](software::Host& host) { program(host); });
    const auto has_fault = [](const auto& counter) { return counter.first.ends_with(".faults") && counter.second > 0; };
    return !results.error.empty() ? results.error + fmt::format(" {}", fmt::join(results.waits, "; "))
           : std::ranges::any_of(results.counters, has_fault) || results.counters.at("payloads_in_use") > 0
               ? "faults or payloads are left"
               : fmt::format("ok {} {}", landed_B_, results.sim_time.count());
  }

 private:
  static constexpr sim::Time kStart = 500us;

  /// The other node holds the data.
  verbs::CompletionQueue& begin_flow(software::Host& host, const verbs::Buffer& buffer) {
    const verbs::MemoryRegion region = host.device.register_memory(buffer);
    verbs::CompletionQueue& cq = host.device.create_cq(4);
    verbs::QueuePair& qp = host.device.create_qp({.send_cq = &cq});
    offers_.at(host.node) = {qp.endpoint(), region};
    host.synchronise();
    const auto& [peer, remote] = offers_.at(1 - host.node);
    verbs::QpAttributes attributes = qp.attributes();
    attributes.timeout = 9;
    attributes.retry_count = 1;
    qp.connect(peer, attributes);
    host.synchronise();
    host.cpu.sleep(std::max(sim::Time{}, kStart - host.cpu.now()));
    if (posts(host)) {
      qp.post_send({.operation = case_.operation,
                    .segments = {region.segment(0, kFlood_B)},
                    .remote_address = remote.address,
                    .remote_key = remote.key});
    }
    return cq;
  }

  [[nodiscard]] bool posts(const software::Host& host) const {
    return (host.node == case_.victim) == (case_.operation == verbs::Operation::read);
  }

  static std::int64_t landed_in(const verbs::Buffer& buffer) {
    std::vector<std::uint8_t> bytes(kFlood_B);
    buffer.read(0, bytes);
    return std::ranges::count(bytes, 1);
  }

  void watch_reset(software::Host& host, const verbs::Buffer& buffer) {
    host.cpu.sleep(kStart + std::chrono::nanoseconds(case_.after_ns) + 1ns - host.cpu.now());
    const std::int64_t at_reset_B = landed_in(buffer);
    host.device.recover();
    landed_B_ = landed_in(buffer);
    // The write buffer, the request that had begun, and what the posted credits of two links let be on its way.
    sim::ensure(landed_B_ - at_reset_B <= (8L + 4 + 48) * 1024, "a reset let too much through");
    sim::ensure(landed_B_ < kFlood_B, "the reset came too late");
    host.cpu.sleep(5ms);
    sim::ensure(landed_in(buffer) == landed_B_, "a DMA landed after the reset");
  }

  void program(software::Host& host) {
    const bool is_victim = host.node == case_.victim;
    const verbs::Buffer& buffer = host.memory.allocate(kFlood_B);
    buffer.write(0, std::vector<std::uint8_t>(kFlood_B, is_victim ? 0 : 1));
    begin_flow(host, buffer);
    if (is_victim) {
      watch_reset(host, buffer);
    }
    host.synchronise();
    if (verbs::CompletionQueue& cq = begin_flow(host, buffer); posts(host)) {
      cq.wait_for_success();
    }
    host.synchronise();
    sim::ensure(landed_in(buffer) == kFlood_B, "the NIC did not come back");
  }

  ResetCase case_;
  std::array<std::pair<verbs::Endpoint, verbs::MemoryRegion>, 2> offers_;
  std::int64_t landed_B_ = 0;
};

TEST_CASE("After a reset in mid-transfer no DMA lands, and the NIC comes back") {
  sim::Random random(7);
  const auto pick = [&](std::string_view choices) {
    const std::vector<std::string> all = sim::split(choices, ' ');
    return all[random.below(all.size())];
  };
  for (std::uint64_t i = 0; i < property_cases() / 2; ++i) {
    const std::string design = pick(
        "nic.tlb.miss_handler=firmware nic.tlb.miss_handler=asip nic.firmware.sees_packets=true "
        "nic.tlb.miss_handler=host nic.model=ernic nic.model=reference");
    const bool has_firmware = design.ends_with("firmware") || design.ends_with("asip") || design.ends_with("true");
    ResetCase chosen{{design, "host.poll_time=2us", pick("pcie.lanes=16 pcie.lanes=2"),
                      pick("nic.reset_time=1ns nic.reset_time=10us"),
                      pick("nic.ats.enabled=true nic.coalescer.size=256 nic.data_cache.size=64KiB nic.contexts.qps=1 "
                           "iommu.enabled=false")},
                     pick(has_firmware ? "function watchdog power" : "function power"),
                     static_cast<unsigned>(random.below(2)),
                     random.chance(0.5) ? verbs::Operation::read : verbs::Operation::write,
                     1 + random.below(60'000)};
    INFO(fmt::format("case {}: {}, {} reset of node{} after {} ns", i, fmt::join(chosen.settings, " "), chosen.kind,
                     chosen.victim, chosen.after_ns));
    const std::string quick = in_child([&] { return ResetRun(chosen).run(); });
    INFO(quick);
    REQUIRE(quick.starts_with("ok "));
    chosen.shortcuts = false;
    REQUIRE(in_child([&] { return ResetRun(chosen).run(); }) == quick);
  }
}

TEST_CASE("A queue from before a reset is refused") {
  const report::Results results = Pair().run([](End& end) {
    CHECK(!end.host.device.was_reset());
    end.host.device.reset();
    end.qp.post_send(end.request(verbs::Operation::write, 8));
  });
  CHECK_CONTAINS(results.error, "from before a reset");
}

TEST_CASE("The watchdog restarts firmware, which finds the cause and what it kept") {
  const std::string file = build_firmware(R"c(
    __attribute__((section(".noinit"))) uint32_t kept;
    uint32_t loaded = 5;
    void hang(void) { for (;;) {} }
    int main(void) {
      if (nic_read(CONTROL_RESET_COUNT) > 0) {
        printf("cause %lu, kept %d, loaded %lu, user %lu\n", nic_read(CONTROL_RESET_CAUSE), kept == 77, loaded, nic_read(CMAC_USER_REG0));
        return 0;
      }
      kept = loaded = 77;
      nic_write(CMAC_USER_REG0, 77);
      nic_write(SYSTEM_WATCHDOG_CYCLES, 25000);
      nic_write(SYSTEM_WATCHDOG_ENABLE, 1);
      for (int i = 0; i < 5; ++i) { nic_sleep_us(60); nic_write(SYSTEM_WATCHDOG_KICK, 0); }
      hang();
    })c");
  const std::string line = "nicsim run roce100 boot --firmware node0=" + file;
  const Outcome bitten = shell(line);
  CHECK(bitten.status == 0);
  CHECK(bitten.out == "node0: cause 1, kept 1, loaded 5, user 0\n");
  // Five sleeps of 60 us, and then 25,000 cycles of 4 ns.
  CHECK_CONTAINS(bitten.err, "the watchdog first reset the NIC at 40");
  CHECK_CONTAINS(bitten.err, "runs in hang");
  CHECK(shell(line + " --fault reset:node=0,kind=power,time=100us").out ==
        "node0: cause 2, kept 0, loaded 5, user 0\n");
}

}  // namespace

}  // namespace nicsim::test
