#include <fmt/format.h>

#include <numeric>

#include "models/attach/dma_engine.h"
#include "models/attach/reliable_line.h"
#include "tests/support/bench.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::attach {
namespace {

struct Numbered {
  std::uint32_t number = 0;
  bool is_checked = true;

  [[nodiscard]] bool has_check() const { return is_checked; }
  [[nodiscard]] static bool is_filler() { return false; }
};

/// Sends `count` units, of which each `frame`-th and the last have a check.
struct LineUser {
  LineUser(const sim::Scope& scope, const LineShape& shape, std::uint32_t count, std::uint32_t frame)
      : line(scope, shape,
             {[=, this]() -> std::optional<Numbered> {
                if (sent == count) {
                  return std::nullopt;
                }
                ++sent;
                return Numbered{sent - 1, sent % frame == 0 || sent == count};
              },
              [=, this](Numbered& unit, sim::Time /*arrived*/) {
                numbers.push_back(unit.number);
                times_ns.push_back(scope.now() / 1ns);
              }}) {
    line.wake_at(1ns);
  }

  std::uint32_t sent = 0;
  std::vector<std::uint32_t> numbers;
  std::vector<std::int64_t> times_ns;
  ReliableLine<Numbered> line;
};

/// When each unit is delivered, on a line with slots of 1 ns and a latency of 10 ns.
std::string delivery_times(std::uint32_t count, std::uint32_t frame, std::uint32_t replay_units,
                           std::uint64_t damaged) {
  return test::in_child([=] {
    test::Bench bench;
    const LineShape shape{{1'000'000'000}, 10ns, replay_units, 9};
    test::Module<LineUser> sender("sender", bench.scope.child("a"), shape, count, frame);
    test::Module<LineUser> receiver("receiver", bench.scope.child("b"), shape, 0, 1);
    sender.line.bind(receiver.line);
    sender.line.inject({0, damaged});
    bench.simulation.run();
    return fmt::to_string(fmt::join(receiver.times_ns, " "));
  });
}

TEST_CASE("A line delivers after the check, waits for room to replay, and pays two handshakes for an error") {
  CHECK(delivery_times(4, 1, 64, 0) == "12 13 14 15");
  CHECK(delivery_times(4, 3, 64, 0) == "14 14 14 15");
  // The acknowledgement of the first unit is back after 2 * (1 + 10) ns.
  CHECK(delivery_times(4, 1, 2, 0) == "12 13 34 35");
  // Found at 14; the request takes 9 + 10 ns, its answer 9, and the frame 3 + 10.
  CHECK(delivery_times(4, 3, 64, 1) == "55 55 55 56");
}

TEST_CASE("A line delivers each unit once and in order, whatever is damaged in both directions") {
  for (std::uint64_t seed = 0; seed < test::property_cases(); ++seed) {
    INFO(seed);
    CHECK(test::in_child([seed] {
            sim::Random random(seed);
            const auto up_to = [&](std::uint64_t most) { return static_cast<std::uint32_t>(1 + random.below(most)); };
            test::Bench bench;
            const LineShape shape{{390'625'000}, 1ns * up_to(200), 17 + up_to(100), up_to(9), up_to(8)};
            test::Module<LineUser> a("a", bench.scope.child("a"), shape, 500, up_to(9));
            test::Module<LineUser> b("b", bench.scope.child("b"), shape, 500, up_to(9));
            a.line.bind(b.line);
            a.line.inject({0.1 * random.fraction(), 7, sim::Random(seed, 1)});
            b.line.inject({0.1 * random.fraction(), 500, sim::Random(seed, 2)});
            bench.simulation.run();
            std::vector<std::uint32_t> all(500);
            std::iota(all.begin(), all.end(), 0);
            return fmt::format("{} {} {}", a.numbers == all, b.numbers == all,
                               bench.counter("dut.a.replays") == bench.counter("dut.b.crc_errors") &&
                                   bench.counter("dut.a.replays") > 0);
          }) == "true true true");
  }
}

/// A DMA engine with pieces of 64 B, before a host that answers each after 100 ns.
struct OrderedDma {
  OrderedDma(const sim::Scope& scope, WriteOrder order)
      : engine(scope, {sim::Clock({1'000'000'000}), 64, 8, 8, 16, order},
               {[](std::uint64_t /*address*/, std::uint32_t left_B) { return std::min(left_B, 64U); },
                [this](sim::Time at, DmaEngine::Tag tag) {
                  issued += fmt::format(" {:x}@{}", engine.piece(tag).address, at / 100ns);
                  engine.finish(at + 100ns, tag, ports::HostStatus::ok);
                }}) {
    core.bind(engine.socket);
  }

  sim::Initiator<ports::HostPort> core{"core", [](sim::Time /*at*/, ports::HostReply& /*reply*/) {}};
  DmaEngine engine;
  std::string issued;
};

struct Asked {
  std::uint64_t address = 0;
  std::size_t length_B = 64;
  ports::Stream stream = ports::stream_of_qp(0);
  ports::Ordering ordering = ports::Ordering::behind_writes;
  ports::HostOperation operation = ports::HostOperation::write;
};

/// Each piece's address, and the round trip in which it goes.
std::string rounds_of(WriteOrder order, const std::vector<Asked>& requests) {
  return test::in_child([&] {
    test::Bench bench;
    test::Module<OrderedDma> dma("dma", bench.scope, order);
    std::array<std::uint8_t, 256> bytes{};
    for (const Asked& asked : requests) {
      dma.core.send(1ns, {.address = sim::BusAddress{asked.address},
                          .data = std::span(bytes).first(asked.length_B),
                          .operation = asked.operation,
                          .ordering = asked.ordering,
                          .stream = asked.stream});
    }
    bench.simulation.run();
    return dma.issued;
  });
}

TEST_CASE("On an unordered link, the end of a message waits for the responses that its order asks for") {
  using enum WriteOrder;
  using enum ports::Ordering;
  const ports::Stream own = ports::stream_of_qp(0);
  const ports::Stream other = ports::stream_of_cq(0);
  const ports::Stream none = ports::Stream::none;
  const std::vector<Asked> messages = {{0x100, 128}, {0x200, 128}, {0x300}};
  CHECK(rounds_of(strict, messages) == " 100@0 200@0 140@1 240@2 300@3");
  CHECK(rounds_of(per_message, messages) == " 100@0 200@0 140@1 240@1 300@1");
  for (const WriteOrder order : {strict, per_message}) {
    // A write does not pass a held one to its line.
    CHECK(rounds_of(order, {{0x100, 128}, {0x140, 8, own, relaxed}}) == " 100@0 140@1 140@1");
    // An interrupt and an ordered read follow everything, and a relaxed read nothing.
    CHECK(rounds_of(order, {{0x100, 64, other}, {0x200, 4, none, behind_writes, ports::HostOperation::interrupt}}) ==
          " 100@0 200@1");
    CHECK(rounds_of(order, {{0x100},
                            {0x200, 64, own, behind_writes, ports::HostOperation::read},
                            {0x300, 64, own, relaxed, ports::HostOperation::read}}) == " 100@0 300@0 200@1");
    // Streams do not wait for each other, but a write without one waits for all.
    CHECK(rounds_of(order, {{0x100, 128}, {0x200, 64, other}, {0x300, 64, none}}) == " 100@0 200@0 140@1 300@2");
  }
}

}  // namespace
}  // namespace nicsim::attach
