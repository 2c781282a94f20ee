#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "models/iommu/tlb.h"
#include "models/iommu/walkers.h"
#include "sim/clock.h"
#include "sim/timetable.h"

namespace nicsim::iommu {

/// A translator's shortcut: its process looks up a whole train at once, and does not wake for walks that nobody waits
/// for. None of this is hardware. With --no-shortcuts each lookup and each table entry is handled at its own instant.
///
/// The results come out the same, for three reasons:
/// 1. The requests of a train go to one page, so they find what the first one found until a walk returns or an
///    invalidation begins. The train is cut there, and at the horizon, beyond which a command may be unknown.
/// 2. A walk that has reached its last entry reads nothing more. If no request waits for it, it only fills the TLB,
///    which nothing but a later lookup can notice. So that lookup takes it in first, as of its own time.
/// 3. Such walks cannot change a hit either, if they are too few for LRU to evict its page. Then the train is not cut.
///    Only the order of LRU would differ, and `after_fill` mends that.
///
/// Below, a translator is undisturbed while it holds no request, is not stalled and carries out no command.
class LookaheadProcess : public sim::Process {
 public:
  LookaheadProcess(const sim::Scope& scope, const sim::Clock& clock, const Walkers& walkers, std::function<void()> body)
      : Process(scope.calendar(), std::move(body)),
        walkers_(walkers),
        longest_turn_(clock.time_of({2}) + sim::kInstant),
        is_watched_(scope.simulation().gauges.is_watching()) {}

  /// When the translator must run for a table entry that returns at `at`.
  [[nodiscard]] sim::Time time_to_run(sim::Time at, bool is_undisturbed) const {
    return is_undisturbed && walks_can_wait() ? sim::kNever : at;
  }

  /// How many requests share the lookup that the first of `times` begins at `at`: those whose own lookups are sure to
  /// begin by `limit`. `hit` is what the lookup has found, if it is a hit in an undisturbed translator.
  std::uint32_t count_lookups(const sim::Timetable& times, sim::Time at, sim::Time limit, const Mapping* hit,
                              const Tlb& tlb, const ReturnedEntries& entries) {
    const std::uint32_t size = times.size();
    if (size == 1) {
      return 1;
    }
    const bool passes_walks = hit != nullptr && walks_can_wait() && tlb.outlasts(*hit, entries.size());
    limit = passes_walks || entries.empty() ? limit : std::min(limit, entries.front().at - sim::kInstant);
    std::uint32_t count = std::max(at, times.back()) + (longest_turn_ * size) <= limit ? size : 1;
    while (count < size && (at = std::max(at + longest_turn_, times[count])) <= limit) {
      ++count;
    }
    last_ready_ = passes_walks && count > 1 ? times[count - 1] : sim::kNever;
    return count;
  }

  /// The lookups that have just been counted end at `ends`.
  void after_lookups(const sim::Timetable& ends, std::uint64_t page) {
    if (last_ready_ != sim::kNever) {
      last_hit_ = {std::max(std::exchange(last_ready_, sim::kNever), ends[ends.size() - 2]), page};
    }
  }

  /// A walk has filled the TLB at `at`. A hit that comes later, but was handled earlier, uses its page once more.
  void after_fill(Tlb& tlb, sim::Time at) const {
    if (at <= last_hit_.at) {
      tlb.find(last_hit_.value);
    }
  }

 private:
  /// A gauge must hear of each fill in time.
  [[nodiscard]] bool walks_can_wait() const { return walkers_.are_at_last_step() && takes_shortcuts() && !is_watched_; }

  const Walkers& walkers_;
  /// A lookup frees the port within two cycles of being ready for it.
  sim::Time longest_turn_;
  bool is_watched_;
  /// When the last request of a train that passes returning walks was ready for its lookup.
  sim::Time last_ready_ = sim::kNever;
  /// When the last lookup of the latest such train began, and its page.
  sim::Timed<std::uint64_t> last_hit_;
};

}  // namespace nicsim::iommu
