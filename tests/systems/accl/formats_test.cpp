#include <fmt/format.h>

#include <map>
#include <span>

#include "sim/error.h"
#include "systems/accl/formats/message.h"
#include "systems/accl/formats/plan.h"
#include "tests/support/test.h"

namespace nicsim::proto::accl {
namespace {

using enum Collective;
using Words = std::vector<std::uint32_t>;

/// Runs the plans of all ranks with no more freedom than the engine has: a rank's steps end in order, a sender needs
/// its receiver's step to be in the window, or a credit, and credits return in batches.
class PlanRun {
 public:
  PlanRun(const Call& call, const Tuning& tuning, Rank ranks, sim::Random& random) : tuning_(tuning) {
    for (Rank rank = 0; rank < ranks; ++rank) {
      Plan plan(call, tuning, ranks, rank);
      is_eager_ = plan.is_eager();
      std::ranges::generate(sources.emplace_back(plan.source_B() / 4),
                            [&] { return static_cast<std::uint32_t>(random.next()); });
      results.emplace_back(plan.result_B() / 4);
      for (auto& steps = steps_.emplace_back(); plan.extend(steps);) {
      }
      fits_scratch = fits_scratch && (is_eager_ || fits(plan, steps_.back()));
    }
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (Rank rank = 0; rank < ranks; ++rank) {
        has_moved = take_step(rank) || has_moved;
      }
    }
  }

  [[nodiscard]] bool has_ended() const {
    return std::ranges::all_of(steps_, &std::deque<Step>::empty) &&
           std::ranges::all_of(links_, [](const auto& link) { return link.second.messages.empty(); });
  }

  std::vector<Words> sources, results;
  bool fits_scratch = true;

 private:
  struct Link {
    std::deque<Words> messages;
    std::uint32_t untold = 0;
  };

  static bool fits(const Plan& plan, const std::deque<Step>& steps) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (const Step& step = steps[i];
          !step.from.empty() && !step.lands_in_place() &&
          plan.scratch_offset_B(i, step.from.size() - 1) + step.length_B > plan.scratch_B()) {
        return false;
      }
    }
    return true;
  }

  bool may_send(Rank from, Rank to) {
    const Link& link = links_[{from, to}];
    if (is_eager_) {
      return link.messages.size() + link.untold < tuning_.rx_buffers;
    }
    std::size_t addresses = 0;
    const std::deque<Step>& steps = steps_[to];
    for (std::size_t i = 0; i < std::min<std::size_t>(tuning_.window, steps.size()) && (i == 0 || !steps[i].is_fence);
         ++i) {
      addresses += static_cast<std::size_t>(std::ranges::count(steps[i].from, from));
    }
    return link.messages.size() < addresses;
  }

  /// The mover passes over steps that only wait for a write in place, but the window does not.
  bool take_step(Rank rank) {
    std::deque<Step>& steps = steps_[rank];
    const auto is_passive = [&](const Step& step) { return !is_eager_ && step.lands_in_place() && step.to.empty(); };
    const auto end = steps.begin() + std::min<std::ptrdiff_t>(tuning_.window, std::ssize(steps));
    auto next = steps.begin();
    if (next != end && is_passive(*next) && !has_inputs(rank, *next)) {
      next = std::find_if(next + 1, end, [&](const Step& step) { return !is_passive(step) || step.is_fence; });
      next = next != end && next->from.empty() && !next->is_fence ? next : end;
    }
    if (next == end || !has_inputs(rank, *next) ||
        !std::ranges::all_of(next->to, [&](Rank to) { return may_send(rank, to); })) {
      return false;
    }
    carry_out(rank, *next);
    if (next == steps.begin()) {
      steps.pop_front();
    } else {
      *next = {};
    }
    return true;
  }

  bool has_inputs(Rank rank, const Step& step) {
    return std::ranges::none_of(step.from, [&](Rank from) { return links_[{from, rank}].messages.empty(); });
  }

  void carry_out(Rank rank, const Step& step) {
    Words sum(step.length_B / 4);
    for (std::size_t i = 0; step.source_B && i < sum.size(); ++i) {
      sum[i] = sources[rank].at((*step.source_B / 4) + i);
    }
    for (const Rank from : step.from) {
      Link& link = links_[{from, rank}];
      sim::ensure(link.messages.front().size() == sum.size(), "a message has the wrong length");
      std::ranges::transform(sum, link.messages.front(), sum.begin(), std::plus());
      link.messages.pop_front();
      link.untold = (link.untold + 1) % tuning_.credit_batch();
    }
    for (std::size_t i = 0; step.result_B && i < sum.size(); ++i) {
      results[rank].at((*step.result_B / 4) + i) = sum[i];
    }
    for (const Rank to : step.to) {
      links_[{rank, to}].messages.push_back(sum);
    }
  }

  Tuning tuning_;
  bool is_eager_ = false;
  std::vector<std::deque<Step>> steps_;
  std::map<std::pair<Rank, Rank>, Link> links_;
};

/// By MPI's definitions.
Words expected_result(const Call& call, const std::vector<Words>& sources, Rank rank) {
  const auto ranks = static_cast<Rank>(sources.size());
  const auto block = [&](const Words& whole) {
    const std::size_t each = whole.size() / ranks;
    const std::size_t rest = whole.size() % ranks;
    const auto part =
        std::span(whole).subspan((rank * each) + std::min<std::size_t>(rank, rest), each + (rank < rest ? 1 : 0));
    return Words(part.begin(), part.end());
  };
  Words sum(call.size_B / 4);
  Words joined;
  for (const Words& source : sources) {
    std::ranges::transform(sum, source, sum.begin(), std::plus());
    std::ranges::copy(call.collective == alltoall ? block(source) : source, std::back_inserter(joined));
  }
  switch (call.collective) {
    case sendrecv:
      return sources[(rank + ranks - 1) % ranks];
    case broadcast:
      return rank == call.root ? Words() : sources[call.root];
    case scatter:
      return block(sources[call.root]);
    case gather:
      return rank == call.root ? joined : Words();
    case reduce:
      return rank == call.root ? sum : Words();
    case reduce_scatter:
      return block(sum);
    case allreduce:
      return sum;
    default:
      return joined;
  }
}

TEST_CASE("Every algorithm of every collective ends, with the values of its definition", "[slow]") {
  sim::Random random(12);
  const auto up_to = [&](std::uint64_t most) { return static_cast<std::uint32_t>(random.below(most + 1)); };
  for (unsigned round = 0; round < 1000; ++round) {
    const Rank ranks = 2 + up_to(round % 10 == 0 ? 18 : 7);
    Call call{static_cast<Collective>(up_to(9)), static_cast<Algorithm>(up_to(3)), up_to(ranks - 1)};
    call.algorithm = offers(call.collective, call.algorithm) ? call.algorithm : Algorithm::automatic;
    call.size_B = call.collective == barrier ? 0 : 4 * (1 + up_to(round % 2 == 0 ? 12 : 300));
    Tuning tuning{up_to(1) * 10'000, 4 + up_to(12), 4 * (1 + up_to(3)), 4 * (1 + up_to(3)), 4 + up_to(12)};
    if (call.collective == gather && round % 8 == 0) {
      call.size_B = 40'004 * ranks;
      tuning.rx_buffer_B = tuning.segment_B = 4096;
    }
    INFO(fmt::format("round {}: collective {}, algorithm {}, {} ranks, {} B", round, static_cast<int>(call.collective),
                     static_cast<int>(call.algorithm), ranks, call.size_B));
    const PlanRun run(call, tuning, ranks, random);
    REQUIRE(run.has_ended());
    REQUIRE(run.fits_scratch);
    for (Rank rank = 0; rank < ranks; ++rank) {
      REQUIRE((run.results[rank] == expected_result(call, run.sources, rank)));
    }
  }
}

TEST_CASE("A call chooses its protocol and algorithm as ACCL does, but for the ring of a large allreduce") {
  using enum Algorithm;
  const Tuning tuning{1024, 16, 1024, 65536, 16};
  const auto plan = [&](Collective collective, std::uint32_t size_B, Rank ranks) {
    return Plan({collective, automatic, 0, size_B}, tuning, ranks, 0);
  };
  CHECK(plan(broadcast, 1024, 8).is_eager());
  CHECK(!plan(broadcast, 1025, 8).is_eager());
  CHECK(plan(scatter, 8192, 8).is_eager());
  CHECK(!plan(alltoall, 8, 2).is_eager());
  CHECK(plan(broadcast, 1024, 8).algorithm() == flat);
  CHECK(plan(broadcast, 2048, 3).algorithm() == flat);
  CHECK(plan(broadcast, 2048, 4).algorithm() == tree);
  CHECK(plan(gather, 1024, 8).algorithm() == ring);
  CHECK(plan(gather, 65536, 8).algorithm() == flat);
  CHECK(plan(reduce, 1024, 8).algorithm() == ring);
  CHECK(plan(reduce, 8192, 8).algorithm() == flat);
  CHECK(plan(reduce, 65536, 4).algorithm() == flat);
  CHECK(plan(reduce, 8196, 5).algorithm() == tree);
  CHECK(plan(allreduce, 1U << 26U, 8).algorithm() == ring);
}

TEST_CASE("Sums of int32 wrap, and carry only within an element") {
  std::vector<std::uint8_t> sum(70, 0xFF);
  std::vector<std::uint8_t> addend(70);
  addend[0] = addend[61] = addend[68] = 1;
  add_integers(sum, addend);
  std::vector<std::uint8_t> expected(70, 0xFF);
  for (const unsigned place : {0U, 1U, 2U, 3U, 61U, 62U, 63U, 68U, 69U}) {
    expected[place] = 0;
  }
  CHECK(sum == expected);
}

}  // namespace
}  // namespace nicsim::proto::accl
