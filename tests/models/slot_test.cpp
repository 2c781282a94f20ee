#include "models/slot/slot.h"

#include "models/slot/kernel_list.h"
#include "models/slot/verilog_kernel.h"
#include "tests/support/bench.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

/// A slot between a source and a sink on the chip, which each pause at random.
struct SlotRig {
  struct Pauses {
    std::uint64_t longest_of_source = 0, longest_of_sink = 0;
  };

  SlotRig(Bench& its_bench, const std::string& name, const slot::KernelMaker& make, std::uint64_t seed,
          Pauses its_pauses)
      : bench(its_bench),
        slot(bench.scope.child(name), {bench.params}, port, [](auto&&...) { return std::nullopt; }),
        pauses(its_pauses),
        of_source(seed, 0),
        of_sink(seed, 1) {
    port.socket.bind(memory);
    slot.load(make);
    source.wake_at(slot.clock().time_of({10}));
    sink.wake_at(slot.clock().time_of({10}));
  }

  [[nodiscard]] std::int64_t cycle() const { return slot.clock().cycle_at(bench.scope.now()).count; }
  sim::Time after_pause(sim::Random& random, std::uint64_t longest) const {
    const std::uint64_t pause = random.below(8) == 0 ? random.below(longest + 1) : 0;
    return slot.clock().time_of({cycle() + 1 + static_cast<std::int64_t>(pause)});
  }

  void feed() {
    const auto note_return = [this](const slot::Outcome& its) { returns.emplace_back(cycle(), its.value); };
    while (beats_left > 0 && source.reached(feed_at) && slot.input().has_room(source) &&
           (is_in_call || slot.accepts(source, {}))) {
      if (!is_in_call) {
        slot.submit({.call = {{}, {of_source.next()}}, .on_done = note_return});
      }
      slot::Beat beat{.size_B = static_cast<std::uint32_t>(std::min<std::uint64_t>(64, of_source.below(200))),
                      .is_last = --beats_left == 0 || of_source.below(20) == 0};
      std::ranges::generate(beat.bytes, [this] { return of_source.next(); });
      is_in_call = !beat.is_last;
      slot.input().write(bench.scope.now(), beat);
      feed_at = after_pause(of_source, pauses.longest_of_source);
    }
  }

  void drain() {
    while (sink.reached(drain_at) && slot.output().ready(sink)) {
      const slot::Beat beat = slot.output().read(bench.scope.now());
      beats.emplace_back(cycle(), beat.is_last, std::vector(beat.bytes.begin(), beat.bytes.begin() + beat.size_B));
      drain_at = after_pause(of_sink, pauses.longest_of_sink);
    }
  }

  static constexpr std::uint32_t kBeats = 2000;

  Bench& bench;
  ports::DmaPort port{bench.scope};
  sim::Target<ports::HostPort> memory{"memory", {}};
  slot::Slot slot;
  Pauses pauses;
  sim::Random of_source, of_sink;
  sim::Process source{bench.simulation.calendar, [this] { feed(); }};
  sim::Process sink{bench.simulation.calendar, [this] { drain(); }};
  sim::Time feed_at{}, drain_at{};
  std::uint32_t beats_left = kBeats;
  bool is_in_call = false;
  std::vector<std::tuple<std::int64_t, bool, std::vector<std::uint8_t>>> beats;
  std::vector<std::pair<std::int64_t, std::uint64_t>> returns;
};

class PacedKernel final : public slot::StreamKernel {
 public:
  using StreamKernel::StreamKernel;
  void begin(const slot::Arguments& /*arguments*/) override {}
  void process(slot::Beat& /*beat*/) override {}
};

TEST_CASE("A kernel's beats leave its latency after they enter, one in each issue interval") {
  Bench bench;
  std::deque<Module<SlotRig>> rigs;
  const auto timings = std::to_array<std::pair<std::uint32_t, std::uint32_t>>({{1, 1}, {7, 1}, {3, 5}, {100, 2}});
  for (const auto& timing : timings) {
    const std::string name = fmt::format("rig{}", rigs.size());
    rigs.emplace_back(
        name.c_str(), bench, name, [&] { return std::make_unique<PacedKernel>(timing.first, timing.second); }, 1,
        SlotRig::Pauses{});
  }
  bench.simulation.run();
  for (std::size_t index = 0; index < timings.size(); ++index) {
    const auto [latency, interval] = timings.at(index);
    REQUIRE(rigs[index].beats.size() == SlotRig::kBeats);
    // The source writes in cycle 10, and the kernel sees that in the next.
    CHECK(std::get<0>(rigs[index].beats.front()) == 11 + latency);
    CHECK(std::get<0>(rigs[index].beats.back()) == 11 + latency + (interval * (SlotRig::kBeats - 1)));
    CHECK(rigs[index].returns.back().first == std::get<0>(rigs[index].beats.back()));
    CHECK(bench.counter(fmt::format("dut.rig{}.steps", index)) == SlotRig::kBeats);
  }
}

TEST_CASE("The Verilog kernel and its C++ twin give the same bytes at the same cycles", "[slow]") {
  const Outcome built = shell("for kind in v cpp; do nicsim-kernel -o $kind.so " NICSIM_SOURCE_DIR
                              "/examples/kernels/running_sum.$kind || exit; done");
  REQUIRE(built.err.empty());
  Bench bench(Bench::Values{{"fifo_depth", "2"}});
  std::deque<Module<SlotRig>> rigs;
  for (std::uint64_t seed = 0; seed < property_cases(); ++seed) {
    for (const char* library : {"v.so", "cpp.so"}) {
      const std::string name = fmt::format("rig{}", rigs.size());
      rigs.emplace_back(name.c_str(), bench, name, slot::find_kernel(scratch() / library).make, seed,
                        SlotRig::Pauses{seed % 3 * 500, seed % 4 * 20});
    }
  }
  bench.simulation.run();
  for (std::size_t index = 0; index < rigs.size(); index += 2) {
    INFO("seed " << index / 2);
    REQUIRE(rigs[index].beats.size() == SlotRig::kBeats);
    CHECK((rigs[index].beats == rigs[index + 1].beats));
    CHECK((rigs[index].returns == rigs[index + 1].returns));
    // It is clocked only while one of its six stages holds a beat.
    CHECK(bench.counter(fmt::format("dut.rig{}.steps", index)) <= std::uint64_t{6} * SlotRig::kBeats);
  }
  CHECK(rigs[2].returns.back().first > std::int64_t{20} * SlotRig::kBeats);
}

}  // namespace
}  // namespace nicsim::test
