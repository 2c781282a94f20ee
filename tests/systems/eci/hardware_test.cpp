#include <fmt/format.h>

#include <regex>

#include "systems/eci/protocol.h"
#include "tests/support/process.h"
#include "tests/support/test.h"
#include "tests/systems/eci/rig.h"

namespace nicsim::test {
namespace {

using eci::kLine_B;
using proto::eci::Event;
using software::LineAccess;

TEST_CASE("An invalidation over ECI takes the 200 to 220 ns of ETH's trace") {
  Bench bench;
  Module<EciRig> rig("rig", bench);
  std::array<std::uint8_t, 8> word{};
  sim::Time taken{}, of_absent{};
  bench.at(1us, [&] { rig.core(LineAccess::load, 0, word, [](bool) {}); });
  bench.at(5us, [&] { rig.local(Event::lci, 0, {}, [&, start = rig.now()](bool) { taken = rig.now() - start; }); });
  bench.at(9us, [&] { rig.local(Event::lci, 0, {}, [&, start = rig.now()](bool) { of_absent = rig.now() - start; }); });
  bench.simulation.run();
  // A line that the CPU lacks takes one row of the table. This one takes two more, and the trip.
  const double trip_ns = sim::to_ns(taken - of_absent) - (2 * 6 * 3.103);
  CHECK(trip_ns >= 200);
  CHECK(trip_ns <= 220);
  CHECK(bench.counter("dut.cache.forwards") == 1);
  CHECK(bench.counter("dut.cpu.words") == 2);        // R12, A21
  CHECK(bench.counter("dut.fpga.words") == 17 + 1);  // RA2d, F21
}

TEST_CASE("A lock keeps the CPU from a line, and from the lines queued behind it") {
  Bench bench;
  Module<EciRig> rig("rig", bench);
  std::array<std::uint8_t, 1> stored{7}, written{9}, seen{}, loaded{}, other{};
  std::array<std::uint8_t, 2> two{};
  std::map<std::string, sim::Time> done;
  std::vector<bool> refusals;
  const auto note = [&](const char* what) { return [&, what](bool) { done[what] = rig.now(); }; };
  const auto refused = [&](bool is_ok) { refusals.push_back(!is_ok); };
  bench.at(1us, [&] { rig.core(LineAccess::store, 0, stored, note("store")); });
  bench.at(2us, [&] { rig.local(Event::ll, 0, {}, [&](bool) { rig.link.fpga_storage().read({0}, seen); }); });
  bench.at(3us, [&] {
    rig.core(LineAccess::load, 0, loaded, note("locked"));
    rig.local(Event::lw, 0, written, note("write"));
    rig.local(Event::ll, 0, {}, refused);
    rig.local(Event::ul, kLine_B, {}, refused);
    rig.local(Event::lr, kLine_B - 1, two, refused);
    rig.core(LineAccess::load, proto::eci::kFpgaHome.size_B, other, refused);
  });
  bench.at(4us, [&] {
    rig.core(LineAccess::load, kLine_B, other, note("other slice"));
    rig.core(LineAccess::load, 2UL * kLine_B, other, note("same slice"));
  });
  bench.at(10us, [&] { rig.local(Event::ul, 0, {}, note("unlock")); });
  bench.simulation.run();
  CHECK(seen[0] == 7);
  CHECK(loaded[0] == 9);
  CHECK(done.at("write") < 4us);
  CHECK(done.at("other slice") < 5us);
  CHECK(done.at("locked") > 10us);
  CHECK(done.at("same slice") > 10us);
  CHECK(refusals == std::vector(4, true));
}

TEST_CASE("A full set of the directory stalls until the CPU gives a line up") {
  Bench bench({{"eci.directory.sets", "2"}, {"eci.directory.units", "1"}, {"eci.directory.ways", "2"}});
  Module<EciRig> rig("rig", bench);
  std::array<std::uint8_t, 1> byte{};
  std::vector<sim::Time> done;
  const auto load = [&](std::uint64_t line) {
    rig.core(LineAccess::load, line * kLine_B, byte, [&](bool) { done.push_back(rig.now()); });
  };
  bench.at(1us, [&] { std::ranges::for_each(std::array{0U, 4U, 8U}, load); });
  bench.at(10us, [&] { rig.core(LineAccess::flush, 0, {}, [](bool) {}); });
  bench.at(20us, [&] { load(12); });
  bench.simulation.run();
  REQUIRE(done.size() == 3);
  CHECK(done[1] < 2us);
  CHECK(done[2] > 10us);
  CHECK(bench.counter("dut.directory.full_set_stalls") == 2);
  CHECK_CONTAINS(fmt::to_string(fmt::join(bench.simulation.waits(), "\n")),
                 "R12 for 0x10000000600 stalls its queue: its set is full");
}

/// In GB/s, while the cores keep 256 misses open.
double rate_of_misses(const Bench::Values& settings) {
  Bench bench(settings);
  Module<EciRig> rig("rig", bench);
  constexpr std::uint64_t kLines = 8000;
  std::vector<sim::Time> done;
  std::uint64_t next = 0;
  std::function<void()> fetch = [&] {
    if (next < kLines) {
      rig.core(LineAccess::prefetch, next++ * kLine_B, {}, [&](bool) {
        done.push_back(rig.now());
        fetch();
      });
    }
  };
  bench.at(1us, [&] {
    for (int i = 0; i < 256; ++i) {
      fetch();
    }
  });
  bench.simulation.run();
  REQUIRE(done.size() == kLines);
  return kLine_B * 6000 / sim::to_ns(done[7000] - done[1000]);
}

TEST_CASE("The CPU's misses fill ECI with 24.3 GB/s of lines, and no more") {
  const double rate_GBps = rate_of_misses({{"eci.ids", "128"}, {"eci.header_credits", "256"}});
  CHECK(rate_GBps <= 24.3);
  CHECK(rate_GBps >= 24.1);
}

TEST_CASE("A unit of the directory takes one row of the table at a time") {
  // Each slice has one, and a miss is two rows of 6 cycles.
  CHECK(rate_of_misses({{"eci.directory.units", "1"}}) == within(0.001, 2 * kLine_B / (2 * 6 * 3.103)));
}

TEST_CASE("ECI's credits bound its words by their round trip") {
  // Grants take two channels on each of two links. A line's 17 words are freed together, and come back in eights.
  const double rate_GBps =
      rate_of_misses({{"eci.data_credits", "128"}, {"eci.link_latency", "1us"}, {"eci.ids", "128"}});
  const auto with_words = [](double words) { return 4 * words / 17 * kLine_B / 2000; };
  CHECK(rate_GBps < with_words(128));
  CHECK(rate_GBps > with_words(128 - 17 - 8));
}

/// Cores, applications and DMA at a few lines. Each word has one writer, which counts up in it, so a read must lie
/// between what had been written or seen when it began and what had been begun when it ended.
class RandomTraffic {
 public:
  static constexpr std::size_t kCores = 4, kApplications = 2, kActors = kCores + kApplications + 1;
  static constexpr std::size_t kWords = kLine_B / 8;

  /// With few ways, a request that waits for one could hold up those of the lock's holder, as on the real machine.
  RandomTraffic(EciRig& rig, std::uint64_t seed, std::size_t lines, bool has_few_ways)
      : rig_(rig), random_(seed, 1), has_few_ways_(has_few_ways), lines_(lines) {
    rig.bench.at(1us, [this] {
      for (std::size_t actor = 0; actor < kActors - (has_few_ways_ ? 1 : 0); ++actor) {
        pause(actor);
      }
    });
  }

  std::string problems;
  std::size_t steps_left = 3000;

  [[nodiscard]] bool has_ended() const { return steps_left == 0 && rig_.open.empty(); }

 private:
  using Words = std::array<std::uint64_t, kWords>;
  struct Reference {
    Words begun{}, settled{};
    /// From the request for its lock to the unlock, and from its grant.
    bool is_wanted = false, is_locked = false;
  };

  static std::span<std::uint8_t> bytes_of(std::span<std::uint64_t> words) {
    return {reinterpret_cast<std::uint8_t*>(words.data()), words.size_bytes()};
  }

  void expect(bool holds, std::string_view what) {
    problems += holds ? "" : fmt::format("{} at {} ns\n", what, sim::to_ns(rig_.now()));
  }

  void compare(std::size_t line, const Words& least, const Words& found) {
    for (std::size_t word = 0; word < kWords; ++word) {
      expect(found[word] >= least[word] && found[word] <= lines_[line].begun[word], "a wrong word");
      lines_[line].settled[word] = std::max(lines_[line].settled[word], found[word]);
    }
  }

  void pause(std::size_t actor) {
    if (steps_left > 0) {
      rig_.after(1ns + std::chrono::nanoseconds(random_.below(random_.chance(0.5) ? 10 : 600)),
                 [this, actor] { step(actor, random_.below(lines_.size()), [this, actor] { pause(actor); }); });
      --steps_left;
    } else if (rig_.open.empty() && !std::exchange(has_swept_, true)) {
      for (std::size_t line = 0; line < lines_.size(); ++line) {
        clean(Event::lci, line, [this, line] { expect(lines_[line].settled == lines_[line].begun, "a lost write"); });
      }
    }
  }

  using Next = std::function<void()>;

  void step(std::size_t actor, std::size_t line, const Next& next) {
    const std::uint64_t choice = random_.below(8);
    if (choice < 5 || actor == kActors - 1) {
      transfer(actor, line, choice % 2 == 0, next);
    } else if (actor < kCores) {
      const std::array others = {LineAccess::prefetch, LineAccess::clean, LineAccess::flush};
      rig_.core(others.at(choice - 5), line * kLine_B, {}, [next](bool) { next(); });
    } else if (choice < 7 || std::exchange(lines_[line].is_wanted, true)) {
      clean(choice == 5 ? Event::lc : Event::lci, line, next);
    } else {
      clean(Event::ll, line, [=, this] {
        lines_[line].is_locked = true;
        const Next unlock = [=, this] {
          lines_[line].is_locked = lines_[line].is_wanted = false;
          rig_.local(Event::ul, line * kLine_B, {}, [next](bool) { next(); });
        };
        has_few_ways_ ? rig_.after(300ns, unlock) : transfer(actor, line, random_.chance(0.5), unlock);
      });
    }
  }

  void clean(Event event, std::size_t line, const Next& next) {
    rig_.local(event, line * kLine_B, {}, [=, this, least = lines_[line].settled](bool is_ok) {
      Words found{};
      rig_.link.fpga_storage().read({line * kLine_B}, bytes_of(found));
      expect(is_ok, "a refusal");
      compare(line, least, found);
      next();
    });
  }

  void transfer(std::size_t actor, std::size_t line, bool is_write, const Next& next) {
    Words& buffer = buffers_.at(actor);
    const std::size_t word = is_write ? actor + (kActors * random_.below(2)) : 0;
    buffer[0] = is_write ? ++lines_[line].begun.at(word) : 0;
    const std::span data = bytes_of(std::span(buffer).first(is_write ? 1 : kWords));
    const std::uint64_t offset_B = (line * kLine_B) + (word * 8);
    const auto then = [=, this, &buffer, least = lines_[line].settled](bool is_ok) {
      expect(is_ok && (actor >= kCores || !lines_[line].is_locked), "a refusal, or an access under a lock");
      if (is_write) {
        lines_[line].settled.at(word) = buffer[0];
      } else {
        compare(line, least, buffer);
      }
      next();
    };
    if (actor < kCores) {
      rig_.core(is_write ? LineAccess::store : LineAccess::load, offset_B, data, then);
    } else if (actor < kCores + kApplications) {
      rig_.local(is_write ? Event::lw : Event::lr, offset_B, data, then);
    } else {
      rig_.dma(is_write ? ports::HostOperation::write : ports::HostOperation::read, EciRig::fpga(offset_B).value, data,
               then);
    }
  }

  EciRig& rig_;
  sim::Random random_;
  bool has_few_ways_;
  bool has_swept_ = false;
  std::vector<Reference> lines_;
  std::array<Words, kActors> buffers_{};
};

TEST_CASE("Random traffic shows a table that loses a write-back") {
  const std::string faulty =
      std::regex_replace(std::string(nicsim::eci::shipped_table()), std::regex("\nE_A +V31d .*"), "\nE_A V31d I_A");
  Bench bench({{"eci.protocol", write_file("faulty.txt", faulty)}, {"eci.cache.size", "256"}});
  Module<EciRig> rig("rig", bench);
  RandomTraffic traffic(rig, 1, 4, false);
  bench.simulation.run();
  CHECK_CONTAINS(traffic.problems, "a wrong word");
}

TEST_CASE("Random traffic through ECI's cache and directory agrees with a reference memory", "[slow]") {
  const std::array<std::string, 6> exercised = {"cache.victims",     "cache.crossed_forwards",
                                                "directory.stalls",  "directory.full_set_stalls",
                                                "cpu.link0.replays", "fpga.link0.replays"};
  std::map<std::string, std::size_t> cases_with;
  for (std::uint64_t seed = 1; seed <= property_cases(); ++seed) {
    const std::string outcome = in_child([&] {
      sim::Random random(seed);
      const bool has_few_ways = random.chance(0.5);
      Bench bench({{"eci.cache.size", "512"},
                   {"eci.cache.ways", "2"},
                   {"eci.cache.cycles", pick(random, "1|40|400")},
                   {"eci.directory.sets", "2"},
                   {"eci.directory.units", "1"},
                   {"eci.directory.ways", has_few_ways ? "3" : "8"},
                   {"eci.directory.cycles", pick(random, "1|6|30")},
                   {"eci.links", pick(random, "1|2")},
                   {"eci.lanes", pick(random, "1|12")},
                   {"eci.ids", pick(random, "1|32")},
                   {"eci.data_credits", pick(random, "32|256")},
                   {"eci.header_credits", pick(random, "8|32")},
                   {"eci.replay_blocks", pick(random, "16|256")},
                   {"eci.link_latency", pick(random, "5ns|90ns")},
                   {"eci.memory.latency", pick(random, "2ns|100ns|500ns")}});
      Module<EciRig> rig("rig", bench);
      rig.link.inject({seed % 2 == 0 ? 0.02 : 0, 0, sim::Random(seed, 2)});
      RandomTraffic traffic(rig, seed, 2 + random.below(11), has_few_ways);
      bench.simulation.run();
      std::string text = traffic.has_ended() && traffic.problems.empty()
                             ? "agrees:"
                             : fmt::format("fails: {}{}", traffic.problems, fmt::join(bench.simulation.waits(), "\n"));
      for (const std::string& counter : exercised) {
        text += bench.counter("dut." + counter) > 0 ? " " + counter : "";
      }
      return text;
    });
    INFO("seed " << seed << ": " << outcome);
    CHECK(outcome.starts_with("agrees:"));
    for (const std::string& counter : exercised) {
      cases_with[counter] += outcome.find(counter) != std::string::npos ? 1 : 0;
    }
  }
  for (const auto& [counter, cases] : cases_with) {
    INFO(counter);
    CHECK(cases >= 5);
  }
}

}  // namespace
}  // namespace nicsim::test
