#include "models/cmac/cmac.h"

#include "tests/support/bench.h"
#include "tests/support/test.h"

namespace nicsim::cmac {
namespace {

using sim::Time;
using sim::Timed;

constexpr double kCycle_ns = 512.0 / 165;
/// An edge of the core's clock, after bring-up.
constexpr Time kStart = 51200ns;

/// Registers by the offsets of PG203, so that a slip in the shared header shows.
constexpr sim::RegisterSpec at(std::uint32_t offset) { return {"", offset, ""}; }

/// User logic, and a cable with no delay from the CMAC's line back to itself.
struct Surroundings {
  explicit Surroundings(test::Bench& bench) : registers(bench) {}

  test::RegisterMaster registers;
  std::vector<Timed<std::uint32_t>> received_B;
  std::vector<Timed<std::vector<std::uint8_t>>> on_line;
  std::vector<Timed<std::uint16_t>> paused;
  ports::Damage damage = ports::Damage::none;
  sim::Initiator<ports::TransmitStream> tx{"tx", [](Time /*at*/, ports::FifoSpace& /*space*/) {}};
  sim::Target<ports::ReceiveStream> rx{
      "rx", [this](Time time, ports::Frame& frame) { received_B.push_back({time, frame.buffer->size()}); }};
  sim::Initiator<ports::PauseSignals> pause{
      "pause", [this](Time time, auto& level) { paused.push_back({time, level.classes}); }};
  sim::Initiator<ports::Line> line_out{"line_out"};
  sim::Target<ports::Line> line_in{"line_in", [this](Time time, ports::LineSignal& signal) {
                                     if (const sim::BufferRef& frame = signal.frame.buffer) {
                                       on_line.push_back({time, {frame->bytes().begin(), frame->bytes().end()}});
                                       signal.frame.damage = damage;
                                     }
                                     line_out.send(time, std::move(signal));
                                   }};
};

struct LoopedCmac : test::Bench {
  /// Brings it up as open-nic-driver does: with no core reset, and without waiting for alignment.
  explicit LoopedCmac(std::uint32_t fec_enable = 3, std::uint32_t fec_mode = 7) {
    user.registers.socket.bind(mac.registers.socket);
    user.tx.bind(mac.tx.user);
    mac.rx.user.bind(user.rx);
    user.pause.bind(mac.pause);
    mac.tx.line.bind(user.line_in);
    user.line_out.bind(mac.line_rx);
    Time time = 100ns;
    for (const auto& [offset, value] :
         std::initializer_list<std::pair<std::uint32_t, std::uint32_t>>{{0x107C, fec_enable},
                                                                        {0x1000, fec_mode},
                                                                        {0x14, 1},
                                                                        {0xC, 0x10},
                                                                        {0xC, 1},
                                                                        {0x84, 0x3DFF},
                                                                        {0x88, 0x1C631},
                                                                        {0x4C, 0x0400'0000},
                                                                        {0x38, 0x0200'0000},
                                                                        {0x58, 0x100},
                                                                        {0x30, 0x1FF}}) {
      user.registers.write(time += 100ns, cmac::at(offset), value);
    }
  }

  void send(Time time, std::uint32_t length_B, Time duration = {}) {
    Bench::at(time, [=, this] {
      const sim::BufferRef frame = simulation.buffers.take(length_B);
      std::ranges::fill(frame->bytes(), 2);
      user.tx.send(time, {frame, duration});
    });
  }

  Cmac mac{"mac", scope, Config{params}, link::Config{params.child("link")}};
  test::Module<Surroundings> user{"user", *this};
};

/// From the first beat in to the last beat out, for a frame whose 72 bytes take 2 cycles on the line.
double minimum_frame_cycles(std::uint32_t fec_enable, std::uint32_t fec_mode) {
  LoopedCmac bench(fec_enable, fec_mode);
  bench.send(kStart, 60);
  bench.simulation.run();
  return sim::to_ns(bench.user.received_B.at(0).at - kStart) / kCycle_ns;
}

// Synchroniser 3, transmit 12, transceiver 6, line 2, transceiver 6, receive 16.
constexpr int kCyclesWithoutFec = 3 + 12 + 6 + 2 + 6 + 16;

TEST_CASE("The CMAC's pipeline without RS-FEC") { CHECK(minimum_frame_cycles(0, 0) == Approx(kCyclesWithoutFec)); }
TEST_CASE("RS-FEC with correction adds 44 cycles") {
  CHECK(minimum_frame_cycles(3, 7) == Approx(kCyclesWithoutFec + 44));
}
TEST_CASE("RS-FEC with indication alone adds 31 cycles") {
  CHECK(minimum_frame_cycles(3, 6) == Approx(kCyclesWithoutFec + 31));
}

TEST_CASE("Frames are padded, and spaced by preamble, FCS and gap") {
  LoopedCmac bench;
  for (const std::uint32_t length_B : {58U, 58U, 4154U, 4154U}) {
    bench.send(kStart, length_B);
  }
  bench.simulation.run();
  const auto& line = bench.user.on_line;
  REQUIRE(line.size() == 4);
  CHECK(line[0].value.size() == 60);
  CHECK(line[0].value[59] == 0);
  CHECK(line[1].at - line[0].at == 6720ns / 1000.0);
  CHECK(line[3].at - line[2].at == 334240ns / 1000.0);
}

TEST_CASE("A frame from a slow user starts only once the line cannot run dry") {
  LoopedCmac bench;
  bench.send(kStart, 1000, 500ns);
  bench.simulation.run();
  CHECK(bench.user.on_line.at(0).at > kStart + 500ns);
}

TEST_CASE("Status is latched, and counters show the interval between two ticks") {
  LoopedCmac bench;
  test::RegisterMaster& registers = bench.user.registers;
  const auto& version = registers.read(2us, at(0x24));
  const auto& before_alignment = registers.read(3us, at(0x204));
  const auto& first_look = registers.read(30us, at(0x204));
  const auto& second_look = registers.read(31us, at(0x204));
  const auto& reserved = registers.read(32us, at(0x10));
  bench.send(kStart, 60);
  bench.send(kStart, 1514);
  bench.send(kStart, 5000);
  bench.Bench::at(kStart + 5us, [&] { bench.user.damage = ports::Damage::bad_fcs; });
  bench.send(kStart + 6us, 100);
  const auto& before_tick = registers.read(59us, at(0x500));
  registers.write(60us, at(0x2B0), 1);
  std::vector<std::pair<const std::uint64_t*, std::uint64_t>> counters;
  for (const auto& [offset, value] :
       std::initializer_list<std::pair<std::uint32_t, std::uint64_t>>{{0x500, 4},
                                                                      {0x510, 64 + 1518 + 5004 + 104},
                                                                      {0x514, 0},
                                                                      {0x520, 1},
                                                                      {0x548, 1},
                                                                      {0x570, 1},
                                                                      {0x5D0, 4},
                                                                      {0x608, 4},
                                                                      {0x610, 2},
                                                                      {0x620, 64 + 1518},
                                                                      {0x630, 1},
                                                                      {0x6B0, 1},
                                                                      {0x6C0, 1},
                                                                      {0x6D8, 2}}) {
    counters.emplace_back(&registers.read(61us, at(offset)), value);
  }
  registers.write(70us, at(0x2B0), 1);
  const auto& next_interval = registers.read(71us, at(0x500));
  const auto& cycles = registers.read(71us, at(0x2B8));
  bench.simulation.run();

  CHECK(version == 0x301);
  CHECK((before_alignment & 3U) == 0);
  CHECK(first_look != 3);
  CHECK(second_look == 3);
  CHECK(reserved == test::RegisterMaster::kBusError);
  CHECK(before_tick == 0);
  for (const auto& [found, expected] : counters) {
    CHECK(*found == expected);
  }
  CHECK(next_interval == 0);
  CHECK(cycles == Approx(10'000 / kCycle_ns).margin(1));
  CHECK(bench.user.received_B.size() == 2);
}

TEST_CASE("A standing PFC request is refreshed, and ends with a frame of zero quanta") {
  LoopedCmac bench;
  bench.Bench::at(kStart, [&] { bench.user.pause.send(kStart, {1U << 3U}); });
  bench.Bench::at(kStart + 4us, [&] { bench.user.pause.send(kStart + 4us, {0}); });
  bench.simulation.run();
  const auto& line = bench.user.on_line;
  REQUIRE(line.size() == 3);
  const std::vector<std::uint8_t> start = {1, 0x80, 0xC2, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0x88,
                                           8, 1,    1,    0, 8, 0, 0, 0, 0, 0, 0, 4, 0};
  CHECK(std::equal(start.begin(), start.end(), line[0].value.begin()));
  CHECK(sim::to_ns(line[1].at - line[0].at) == Approx(0x200 * 5.12).margin(0.1));
  CHECK(line[2].value[24] == 0);
  REQUIRE(bench.user.paused.size() == 2);
  CHECK(bench.user.paused[0].value == 1U << 3U);
  CHECK(bench.user.paused[1].value == 0);
  CHECK(bench.user.received_B.empty());
}

TEST_CASE("A global pause runs out after its quanta") {
  LoopedCmac bench;
  bench.Bench::at(kStart, [&] { bench.user.pause.send(kStart, {1U << 8U}); });
  bench.simulation.run();
  REQUIRE(bench.user.paused.size() == 2);
  CHECK(sim::to_ns(bench.user.paused[1].at - bench.user.paused[0].at) == Approx(0x100 * 5.12));
}

}  // namespace
}  // namespace nicsim::cmac
