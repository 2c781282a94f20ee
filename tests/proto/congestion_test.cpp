#include "proto/congestion/dcqcn.h"
#include "proto/congestion/delay_control.h"
#include "proto/wire/ecn.h"
#include "proto/wire/icrc.h"
#include "sim/random.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

using std::chrono::microseconds;

constexpr sim::BitRate kLineRate{100'000'000'000};
constexpr proto::DcqcnParameters kConnectX{
    1019, microseconds(1), 1023,         {0},   50,  {1'000'000}, 11, microseconds(4), microseconds(300), 32767,
    1,    {5'000'000},     {50'000'000}, false, true};

double rate_Gbps(proto::RateControl& control, sim::Time now) { return control.rate_bps(now) / 1e9; }

// The values follow from the published rules by arithmetic. k is 1019/1024.
TEST_CASE("DCQCN's rate after a scripted series of CNPs is what the rules give") {
  proto::Dcqcn dcqcn(kConnectX, kLineRate);
  const auto at = [&](int time_us) { return rate_Gbps(dcqcn, microseconds(time_us)); };
  dcqcn.on_cnp(microseconds(0));
  CHECK(at(3) == 100);
  // Alpha is 1023/1024 k^4 = 0.979654.
  CHECK(at(4) == Approx(51.01731).margin(1e-4));
  dcqcn.on_cnp(std::chrono::nanoseconds(5500));
  // Alpha is (0.979654 k^2 + 1 - k) k^2 = 0.965495. No increase came between, so the target stays at 100.
  CHECK(at(8) == Approx(26.38884).margin(1e-4));
  CHECK(at(307) == at(8));
  CHECK(at(308) == Approx(63.19442).margin(1e-4));
  dcqcn.on_cnp(std::chrono::nanoseconds(401'500));
  // Alpha is (0.965495 k^394 + 1 - k) k^2 = 0.143813, and the target becomes 63.19442.
  CHECK(at(404) == Approx(58.65034).margin(2e-4));
  CHECK(at(704) == Approx((58.65034 + 63.19442) / 2).margin(2e-4));
  CHECK(at(1004) == Approx((60.92238 + 63.19942) / 2).margin(2e-4));
  CHECK(at(1304) == Approx((62.06090 + 63.24942) / 2).margin(2e-4));
  CHECK(at(1'000'000) == 100);
}

TEST_CASE("DCQCN agrees with a naive model that ticks every microsecond") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    sim::Random random(seed);
    proto::DcqcnParameters parameters = kConnectX;
    parameters.clamp_tgt_rate = seed % 2 == 0;
    proto::Dcqcn dcqcn(parameters, kLineRate);
    dcqcn.on_cnp({});
    double alpha = 1023.0 / 1024;
    double rate = 100;
    double target = 100;
    bool is_for_alpha = false;
    bool is_for_cut = true;
    int stage = 0;
    int cut_us = 0;
    for (int now_us = 1; now_us < 20'000; ++now_us) {
      alpha = (alpha * 1019 / 1024) + (std::exchange(is_for_alpha, false) ? 5.0 / 1024 : 0);
      if (now_us % 4 == 0 && std::exchange(is_for_cut, false)) {
        target = parameters.clamp_tgt_rate || stage > 0 ? rate : target;
        rate = std::max(0.001, rate * (1 - alpha / 2));
        stage = 0;
        cut_us = now_us;
      } else if (now_us > 4 && (now_us - cut_us) % 300 == 0) {
        target =
            std::min(100.0, target + std::array{0.0, 0.005, 0.05}.at(static_cast<std::size_t>(std::min(stage++, 2))));
        rate = (rate + target) / 2;
      }
      if (random.chance(now_us % 5000 < 100 ? 0.2 : 0.002)) {
        REQUIRE(rate_Gbps(dcqcn, microseconds(now_us)) == Approx(rate).epsilon(1e-6));
        dcqcn.on_cnp(microseconds(now_us) + std::chrono::nanoseconds(random.below(1000)));
        is_for_alpha = is_for_cut = true;
      }
    }
  }
}

TEST_CASE("The delay-based algorithm cuts by the excess, and grows with time") {
  proto::DelayControl control({microseconds(50), {100'000'000}}, kLineRate);
  control.on_round_trip(microseconds(100), microseconds(100));
  CHECK(rate_Gbps(control, {}) == Approx(60));
  control.on_round_trip(microseconds(600), microseconds(10));
  CHECK(rate_Gbps(control, {}) == Approx(61));
}

// From a ConnectX-4 Lx, as scapy's tests give its fields.
TEST_CASE("With a real card's addresses, our CNP has that card's checksum and ICRC") {
  proto::Route marked;
  marked.source_ip.bytes = {10, 0, 18, 1};
  marked.destination_ip.bytes = {10, 0, 17, 1};
  marked.traffic_class = 0x6B;
  marked.source_port = 0xC011;
  proto::Route route = proto::cnp_route(marked, 48, 6);
  route.identification = 0x718C;
  std::vector<std::uint8_t> frame(proto::layout_of(route, proto::Opcode::cnp, proto::kCnpPayload_B).frame_B(), 0xEE);
  proto::build_cnp(route, proto::QpNumber{0x118}, frame);
  REQUIRE(frame.size() == 74);
  CHECK(proto::FieldReader(std::span(frame).subspan(24)).u16() == 0x9161);
  CHECK(proto::FieldReader(std::span(frame).subspan(70)).u32() == 0x82FD002A);
}

TEST_CASE("A marked frame is the one that would have been built with the mark") {
  sim::Random random(1);
  for (int i = 0; i < 2000; ++i) {
    proto::Route route;
    route.source_ip.is_v6 = route.destination_ip.is_v6 = random.chance(0.2);
    route.vlan_tag = random.chance(0.5) ? std::optional<std::uint16_t>(5) : std::nullopt;
    route.identification = static_cast<std::uint16_t>(random.next());
    route.traffic_class = static_cast<std::uint8_t>(random.next());
    const auto built = [&] {
      std::vector<std::uint8_t> frame(proto::layout_of(route, proto::Opcode::cnp, proto::kCnpPayload_B).frame_B());
      proto::build_cnp(route, {}, frame);
      return frame;
    };
    std::vector<std::uint8_t> frame = built();
    const bool is_capable = route.traffic_class % 4 == 1 || route.traffic_class % 4 == 2;
    REQUIRE(proto::mark_congestion(frame) == is_capable);
    route.traffic_class |= is_capable ? 3 : 0;
    REQUIRE((frame == built()));
  }
}

}  // namespace
}  // namespace nicsim::test
