// The rule that names what limited a transfer.

#include "config/quantity.h"
#include "sim/statistics.h"

namespace nicsim::sim {
namespace {

/// A window also stalls while a resource behind it works. It is the limit only if it stalls this much longer,
constexpr double kExcessStall = 0.08;
/// and for at least this share of the time.
constexpr double kMostlyStalled = 0.5;
constexpr double kMuchOverhead = 0.1;

const Load* cause_of(const Load& saturated, double overhead_share) {
  return overhead_share >= kMuchOverhead ? saturated.overhead : &saturated;
}

void note_share(Bottleneck& found, const Load& load, double share) {
  if (share > 0) {
    (load.kind == Load::Kind::rate ? found.busy : found.stalled)[load.name] = std::min(share, 1.0);
  }
}

/// Cores that begin at one instant come into being in no fixed order, so their names settle a tie.
bool is_earlier_core(const Load& load, const Load* other) {
  return other != nullptr && load.is_core && other->is_core && load.name < other->name;
}

double needed_occupancy(const Load& window, double busiest_hardware) {
  // Page faults stop the two nodes in turn. A wait that has a companion is judged together with that one's work.
  const bool is_page_fault = window.depth == WindowDepth::paging && window.companion == nullptr;
  return is_page_fault ? 0 : std::max(busiest_hardware + kExcessStall, kMostlyStalled);
}

}  // namespace

Bottleneck Statistics::bottleneck(const Snapshot& start, Time elapsed, std::span<const Load* const> own_queues,
                                  const std::function<bool(const Load&)>& is_used) const {
  Bottleneck found{"round_trip", "", {"--iters", "--tx-depth", "--qp-timeout", "link.delay"}};
  std::map<const Load*, double> shares{{nullptr, 0}};
  const Load* busiest = nullptr;
  double busiest_core = 0;
  double busiest_hardware = 0;
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    const Load& load = loads_[i];
    // A core comes into being with its first thread.
    const double share = to_ns(load.so_far() - (i < start.size() ? start[i] : Time{})) / to_ns(elapsed);
    note_share(found, load, share);
    shares[&load] = !is_used || is_used(load) ? share : 0;
    const double work = load.kind == Load::Kind::rate ? shares[&load] : 0;
    busiest = work > shares[busiest] || (work == shares[busiest] && is_earlier_core(load, busiest)) ? &load : busiest;
    double& highest = load.is_core ? busiest_core : busiest_hardware;
    highest = std::max(highest, work);
  }
  const bool is_saturated = shares[busiest] >= kSaturated;
  const Load* limit = is_saturated ? cause_of(*busiest, shares[busiest->overhead]) : nullptr;
  std::pair<WindowDepth, double> innermost{};
  for (const Load& load : loads_) {
    if (load.kind != Load::Kind::window ||
        (load.depth == WindowDepth::send_queue && std::ranges::count(own_queues, &load) == 0)) {
      continue;
    }
    const double stall = shares[&load];
    const double occupied = stall + (load.depth == WindowDepth::send_queue ? busiest_core : shares[load.companion]);
    const double needed = needed_occupancy(load, busiest_hardware);
    const bool is_limit =
        load.depth == WindowDepth::overflow ? stall > 0 : !is_saturated && stall >= kExcessStall && occupied >= needed;
    if (const std::pair rank{load.depth, stall}; is_limit && rank > innermost) {
      innermost = rank;
      limit = &load;
    }
  }
  if (limit != nullptr) {
    found.name = limit->bottleneck;
    found.resource = limit->name;
    found.relief = split(limit->relief, ' ');
    found.is_overflow = limit->kind == Load::Kind::window && limit->depth == WindowDepth::overflow;
  }
  return found;
}

}  // namespace nicsim::sim
