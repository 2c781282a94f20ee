#include <bit>
#include <numeric>

#include "models/link/cable.h"
#include "models/link/mac.h"
#include "proto/wire/icrc.h"
#include "tests/support/scripted_end.h"
#include "tests/support/test.h"

// Lines run at 100 Gb/s, where a byte takes 0.08 ns and a pause quantum 5.12 ns. Priority 3 is the lossless one.

namespace nicsim::link {
namespace {

using SetKind = proto::OrderedSet::Kind;

/// Checks the times at which frames began to come.
void check_times(const test::ScriptedEnd& end, const std::vector<double>& expected_ns) {
  std::vector<double> times_ns;
  std::ranges::transform(end.frames, std::back_inserter(times_ns), &test::ScriptedEnd::Seen::at_ns);
  CHECK_THAT(times_ns, Catch::Matchers::Approx(expected_ns).epsilon(0).margin(1e-4));
}

/// A cable of 25 ns between two scripted nodes.
struct CableRig : test::Bench {
  explicit CableRig(const std::string& fault = "")
      : cable("cable", scope, Config{params},
              fault.empty() ? std::vector<Fault>() : std::vector{Fault(sim::Fault(fault, 2))}, 1, {}) {
    for (unsigned node = 0; node < 2; ++node) {
      auto& end = ends.emplace_back(sc_core::sc_gen_unique_name("end"), *this);
      end.out.bind(cable.from[node]);
      cable.to[node].bind(end.in);
    }
  }

  /// A SEND of 180 B is a frame of 238 B, which takes 20 ns with its preamble and FCS.
  ports::Frame packet(std::uint32_t psn) {
    proto::Transport transport;
    transport.opcode = proto::Opcode{4};
    transport.psn = proto::Psn(psn);
    const proto::Layout layout = proto::layout_of({}, transport.opcode, 180);
    ports::Frame frame = test::zeroed_frame(*this, layout.frame_B());
    proto::build_headers({}, transport, layout, frame.buffer->bytes());
    proto::seal(layout, frame.buffer->bytes());
    return frame;
  }

  /// Sends these PSNs from node 0, at 1 us and then `apart`, and returns those that node 1 gets.
  std::vector<std::uint32_t> pass(const std::vector<std::uint32_t>& psns, sim::Time apart = 1us) {
    sim::Time start = 1us;
    for (const std::uint32_t psn : psns) {
      ends[0].send(std::exchange(start, start + apart), packet(psn));
    }
    simulation.run();
    std::ranges::stable_sort(ends[1].frames, {}, &test::ScriptedEnd::Seen::at_ns);
    std::vector<std::uint32_t> come;
    for (const auto& seen : ends[1].frames) {
      come.push_back(sight(seen.bytes()).value().sequence);
    }
    return come;
  }

  Cable cable;
  std::deque<test::Module<test::ScriptedEnd>> ends;
};

using Psns = std::vector<std::uint32_t>;

TEST_CASE("A cable delays both directions alike") {
  CableRig rig;
  rig.ends[1].send(1010ns, rig.packet(9));
  CHECK(rig.pass({1, 2}) == Psns{1, 2});
  check_times(rig.ends[1], {1025, 2025});
  check_times(rig.ends[0], {1035});
}

TEST_CASE("A drop counts the frames of its own node") {
  CableRig rig("drop:node=0,frame=2");
  rig.ends[1].send(100ns, rig.packet(8));
  rig.ends[1].send(200ns, rig.packet(9));
  CHECK(rig.pass({1, 2, 3}) == Psns{1, 3});
  CHECK(rig.ends[0].frames.size() == 2);
  CHECK(rig.counter("dut.dropped_by_fault") == 1);
}

TEST_CASE("A relative PSN counts from the first request, and an attempt from the first frame with that PSN") {
  CableRig rig("drop:psn=+1,attempt=2");
  CHECK(rig.pass({700, 701, 702, 701, 702, 701}) == Psns{700, 701, 702, 702, 701});
}

TEST_CASE("A duplicate follows its frame at once") {
  CableRig rig("duplicate:psn=1");
  CHECK(rig.pass({1, 2}) == Psns{1, 1, 2});
  check_times(rig.ends[1], {1025, 1025 + 20, 2025});
}

TEST_CASE("A delayed frame is overtaken") {
  CableRig rig("delay:psn=1,by=1500ns");
  CHECK(rig.pass({1, 2}) == Psns{2, 1});
  check_times(rig.ends[1], {2025, 1025 + 1500});
}

TEST_CASE("A reordered frame goes behind the next, or after 10 us if none comes") {
  CableRig rig("reorder:psn=1,attempt=all");
  CHECK(rig.pass({1, 2, 1}) == Psns{2, 1, 1});
  check_times(rig.ends[1], {2025, 2025 + 20, 3025 + 10'000});
}

TEST_CASE("A corruption flips one bit behind the headers, and spoils the FCS") {
  CableRig rig("corrupt:psn=2");
  CHECK(rig.pass({1, 2}) == Psns{1, 2});
  CHECK(rig.ends[1].frames.at(0).frame.damage == ports::Damage::none);
  CHECK(rig.ends[1].frames.at(1).frame.damage == ports::Damage::bad_fcs);
  const ports::Frame sound = rig.packet(2);
  const proto::Bytes sent = sound.buffer->bytes();
  const proto::Bytes come = rig.ends[1].frames[1].bytes();
  const auto flipped = [](std::uint8_t a, std::uint8_t b) { return std::popcount(static_cast<unsigned>(a ^ b)); };
  CHECK(std::transform_reduce(sent.begin(), sent.end(), come.begin(), 0, std::plus(), flipped) == 1);
  CHECK(std::ranges::equal(sent.first(54), come.first(54)));
}

TEST_CASE("A bad codeword takes the frames that begin within its 640 B") {
  CableRig rig("fec:psn=1");
  // The codeword ends at 20 + 51.2 ns, and the frames begin at 0, 30, 60 and 90 ns.
  rig.pass({1, 2, 3, 4}, 30ns);
  std::vector<ports::Damage> damages;
  for (const auto& seen : rig.ends[1].frames) {
    damages.push_back(seen.frame.damage);
  }
  using enum ports::Damage;
  CHECK(damages == std::vector{first_of_bad_codeword, in_bad_codeword, in_bad_codeword, none});
}

TEST_CASE("A link that is down loses the frames of both directions") {
  CableRig rig("link_down:psn=2,for=1500ns");
  rig.ends[1].send(2500ns, rig.packet(9));
  CHECK(rig.pass({1, 2, 3, 4}) == Psns{1, 4});
  CHECK(rig.ends[0].frames.empty());
  CHECK(rig.counter("dut.dropped_link_down") == 3);
}

/// A MAC with a latency of 100 ns, whose client is one queue of priority 3.
struct QueuedMac {
  explicit QueuedMac(test::Bench& bench)
      : mac(bench.scope, Config{bench.params},
            {line, bench.scope.rate("line", {}), {.latency = 100ns}, [this] { run(); }}, {}) {}

  void run() {
    mac.timers.expire();
    mac.transmit(*this);
  }
  [[nodiscard]] sim::Time next_choice() const { return mac.wire.free_at(); }
  static void on_start(const ports::Frame& /*frame*/, sim::Time /*first_bit*/) {}
  ports::Frame take_frame() {
    if (queue.empty() || mac.timers.paused() != 0 || !mac.has_credits(3, queue.front()) ||
        !mac.has_room(queue.front())) {
      return {};
    }
    mac.charge(3, queue.front());
    return queue.pop();
  }

  sim::Ring<ports::Frame> queue;
  sim::Initiator<ports::Line> line{"line"};
  /// SystemC wants every socket bound. The tests hand what comes in to the MAC directly.
  sim::Target<ports::Line> unused{"unused", {}};
  PlainMac mac;
};

/// A frame of 1,024 B takes 1,048 B of the line. LLR and CBFC count 1,028 B, which are 9 credits.
constexpr double kFrameSlot_ns = 83.84;

struct MacRig : test::Bench {
  explicit MacRig(const Values& values = {}) : Bench(values) {
    near.line.bind(far.in);
    far.out.bind(near.unused);
  }

  void offer(sim::Time time, int count, std::uint32_t length_B = 1024) {
    at(time, [=, this] {
      for (int i = 0; i < count; ++i) {
        near.queue.push(test::zeroed_frame(*this, length_B));
      }
      mac.transmitter.wake();
    });
  }
  void hear(sim::Time time, proto::OrderedSet set) {
    at(time, [=, this] { mac.receive(set); });
  }
  void hear(sim::Time time, const proto::PauseFrame& pause) {
    at(time, [=, this] { mac.obey(pause); });
  }
  void hear(sim::Time time, ports::Frame frame, Mac::Verdict expected) {
    at(time, [=, this, own = std::move(frame)]() mutable { CHECK(mac.receive(3, own, time) == expected); });
  }

  /// LLR's number of each frame that left, or -1.
  [[nodiscard]] std::vector<int> numbers() const {
    std::vector<int> all;
    all.reserve(far.frames.size());
    for (const auto& seen : far.frames) {
      all.push_back(seen.frame.sequence ? static_cast<int>(seen.frame.sequence->value()) : -1);
    }
    return all;
  }

  void check_set(std::size_t index, sim::Time time, SetKind kind, std::uint32_t value) const {
    CAPTURE(index);
    CHECK(far.sets.at(index).at == time);
    CHECK(far.sets.at(index).value.kind == kind);
    CHECK(far.sets.at(index).value.value == value);
  }

  test::Module<QueuedMac> near{"near", *this};
  test::Module<test::ScriptedEnd> far{"far", *this};
  PlainMac& mac = near.mac;
};

TEST_CASE("A MAC pads to 60 B, and gives each frame 24 B more of the line") {
  MacRig rig;
  rig.offer(1us, 1, 42);
  rig.offer(1us, 2);
  rig.simulation.run();
  check_times(rig.far, {1100, 1100 + 6.72, 1100 + 6.72 + kFrameSlot_ns});
  CHECK(rig.far.frames.at(0).bytes().size() == 60);
  CHECK(rig.mac.used_B == 84 + (2 * 1048));
}

TEST_CASE("A pause lasts for its quanta, a later one replaces it, and one for a lossy priority does nothing") {
  MacRig rig;
  rig.hear(1us, test::pause_of(3, 100));
  rig.offer(1100ns, 1);
  rig.hear(2us, test::pause_of(3, 1000));
  rig.offer(2100ns, 1);
  rig.hear(2200ns, test::pause_of(3, 25));
  rig.hear(3us, test::pause_of(3, 1000));
  rig.offer(3100ns, 1);
  rig.hear(3200ns, test::pause_of(3, 0));
  rig.hear(4us, test::pause_of(2, 1000));
  rig.offer(4100ns, 1);
  rig.simulation.run();
  check_times(rig.far, {1000 + 512 + 100, 2200 + 128 + 100, 3200 + 100, 4100 + 100});
}

TEST_CASE("A pause frame follows the frame on the line, is renewed halfway, and ends with zero quanta") {
  MacRig rig;
  rig.offer(1us, 2);
  rig.at(1010ns, [&] { rig.mac.ask_pause(3, true); });
  rig.at(200us, [&] { rig.mac.ask_pause(3, false); });
  rig.simulation.run();
  const double first_ns = 1100 + kFrameSlot_ns;
  check_times(rig.far, {1100, first_ns, first_ns + 6.72, first_ns + (65'535 * 5.12 / 2), 200'100});
  CHECK(test::quanta_in(rig.far.frames.at(1), 3) == 65'535);
  CHECK(test::quanta_in(rig.far.frames.at(3), 3) == 65'535);
  CHECK(test::quanta_in(rig.far.frames.at(4), 3) == 0);
  CHECK(rig.counter("dut.tx_pauses") == 3);
}

test::Bench::Values with_llr() {
  return {{"llr.enabled", "true"}, {"llr.buffer", "10KiB"}, {"llr.replay_time", "2us"}, {"llr.replay_limit", "2"}};
}

TEST_CASE("After a NACK, LLR replays what follows the last good frame, even in a pause") {
  MacRig rig(with_llr());
  rig.offer(1us, 3);
  rig.hear(1400ns, test::pause_of(3, 1000));
  rig.hear(1500ns, {SetKind::nack, 0, 0});
  rig.hear(1800ns, {SetKind::ack, 0, 2});
  rig.simulation.run();
  CHECK(rig.numbers() == std::vector{0, 1, 2, 1, 2});
  check_times(rig.far, {1100, 1100 + kFrameSlot_ns, 1100 + (2 * kFrameSlot_ns), 1600, 1600 + kFrameSlot_ns});
}

TEST_CASE("LLR's timer replays up to the limit, and then frames go unprotected until an INIT is echoed") {
  MacRig rig(with_llr());
  rig.offer(1us, 1);
  rig.offer(8us, 1);
  rig.hear(8500ns, {SetKind::init_echo, 0, 1});
  rig.offer(9us, 1);
  rig.hear(9500ns, {SetKind::ack, 0, 1});
  rig.simulation.run();
  CHECK(rig.numbers() == std::vector{0, 0, 0, -1, 1});
  check_times(rig.far, {1100, 3100, 5100, 8100 + (8 * 0.08), 9100});
  rig.check_set(0, 8100ns, SetKind::init, 1);
  CHECK(rig.counter("dut.llr.dropped_by_flush") == 1);
}

TEST_CASE("A full replay buffer holds the next frame until an ACK") {
  MacRig rig(with_llr());
  // 10 KiB hold nine frames.
  rig.offer(1us, 10);
  rig.hear(2500ns, {SetKind::ack, 0, 0});
  rig.hear(2800ns, {SetKind::ack, 0, 9});
  rig.simulation.run();
  REQUIRE(rig.far.frames.size() == 10);
  CHECK(rig.far.frames[8].at_ns == Approx(1100 + (8 * kFrameSlot_ns)));
  CHECK(rig.far.frames[9].at_ns == Approx(2600));
}

TEST_CASE("LLR's receiver sends one NACK for a gap, and discards until the missing frame comes") {
  MacRig rig(with_llr());
  sim::Time time{};
  for (const std::uint32_t number : {0U, 2U, 3U, 1U}) {
    ports::Frame frame = test::zeroed_frame(rig, 1024);
    frame.sequence = proto::LinkSequence(number);
    rig.hear(time += 1us, frame, number < 2 ? Mac::Verdict::taken : Mac::Verdict::out_of_sequence);
  }
  rig.simulation.run();
  CHECK(rig.far.sets.size() == 3);
  rig.check_set(0, 1100ns, SetKind::ack, 0);
  rig.check_set(1, 2100ns, SetKind::nack, 0);
  rig.check_set(2, 4100ns, SetKind::ack, 1);
}

test::Bench::Values with_credits() { return {{"flow_control", "cbfc"}, {"cbfc.buffer", "10KiB"}}; }

TEST_CASE("CBFC holds a frame until its credits are free, and sends CC_Updates while any are in use") {
  MacRig rig(with_credits());
  // The 80 credits pay for eight frames.
  rig.offer(1us, 9);
  rig.hear(3us, {SetKind::credits_freed, 3, 9});
  rig.hear(300us, {SetKind::credits_freed, 3, 81});
  rig.simulation.run();
  REQUIRE(rig.far.frames.size() == 10);
  CHECK(rig.far.frames[7].at_ns == Approx(1100 + (7 * kFrameSlot_ns)));
  CHECK(rig.far.frames[8].at_ns == Approx(3100));
  CHECK(rig.far.frames[9].at_ns == Approx(1100 + 256'000));
  CHECK(proto::parse_credit_frame(rig.far.frames[9].bytes()).value()[3].value() == 81);
  CHECK(rig.counter("dut.cbfc.tx_updates") == 1);
}

TEST_CASE("CBFC reports freed credits, recovers those of a lost frame, and repeats itself eight times") {
  MacRig rig(with_credits());
  rig.hear(1us, test::zeroed_frame(rig, 1024), Mac::Verdict::taken);
  rig.at(2us, [&] { rig.mac.free(3, 1024); });
  // The far end has also paid 33 credits for a frame of 4,174 B that never came.
  proto::CreditsConsumed consumed;
  consumed[3] = proto::CreditCount(9 + 33);
  const ports::Frame update = test::zeroed_frame(rig, 60);
  proto::build_credit_frame(consumed, update.buffer->bytes());
  rig.hear(2100ns, update, Mac::Verdict::absorbed);
  rig.simulation.run();
  rig.check_set(0, 2100ns, SetKind::credits_freed, 9);
  // Reports are 6,400 B of the line apart.
  rig.check_set(1, 2100ns + 512ns, SetKind::credits_freed, 9 + 33);
  CHECK(rig.far.sets.size() == 2 + 8);
  CHECK(rig.counter("dut.cbfc.recovered") == 33);
}

}  // namespace
}  // namespace nicsim::link
