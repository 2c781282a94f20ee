#include "systems/accl/formats/plan.h"

#include <algorithm>
#include <bit>

#include "sim/address.h"
#include "sim/units.h"

namespace nicsim::proto::accl {
namespace {

using enum Collective;

// ACCL's defaults.
constexpr Rank kMostFlatBroadcastRanks = 3;
constexpr Rank kMostFlatReduceRanks = 4;
constexpr std::uint32_t kLargestFlatReduce_B = 8 * 1024;
constexpr std::uint32_t kLargestOpenGather_B = 32 * 1024;
constexpr Rank kGatherFanIn = 2;

bool has_blocks(Collective collective) {
  return collective == scatter || collective == gather || collective == allgather || collective == reduce_scatter ||
         collective == alltoall;
}

Algorithm choose(const Call& call, Rank ranks, bool is_eager) {
  if (call.algorithm != Algorithm::automatic) {
    return call.algorithm;
  }
  switch (call.collective) {
    case broadcast:
      return is_eager || ranks <= kMostFlatBroadcastRanks ? Algorithm::flat : Algorithm::tree;
    case gather:
      return is_eager ? Algorithm::ring : Algorithm::flat;
    case reduce:
    case reduce_scatter:
      if (is_eager) {
        return Algorithm::ring;
      }
      return ranks <= kMostFlatReduceRanks || call.size_B <= kLargestFlatReduce_B ? Algorithm::flat : Algorithm::tree;
    default:
      return offers(call.collective, Algorithm::ring) ? Algorithm::ring : Algorithm::flat;
  }
}

}  // namespace

bool offers(Collective collective, Algorithm algorithm) {
  const bool is_flat_only = collective == scatter || collective == alltoall;
  switch (algorithm) {
    case Algorithm::ring:
      return !is_flat_only && collective != barrier;
    case Algorithm::tree:
      return !is_flat_only && collective != sendrecv && collective != allgather && collective != gather;
    case Algorithm::flat:
      return collective != allgather;
    default:
      return true;
  }
}

Part block_of(std::uint32_t size_B, Rank ranks, Rank rank) {
  constexpr std::uint32_t kElement_B = 4;
  const std::uint32_t elements = sim::divide_up(size_B, kElement_B);
  const auto start_B = [&](Rank of) {
    return std::min(size_B, kElement_B * ((of * (elements / ranks)) + std::min(of, elements % ranks)));
  };
  return {start_B(rank), start_B(rank + 1) - start_B(rank)};
}

std::uint32_t Step::moves() const {
  const std::size_t inputs = from.size() + (source_B ? 1 : 0);
  return static_cast<std::uint32_t>(std::max<std::size_t>({1, inputs - 1, to.size()}));
}

Plan::Plan(const Call& call, const Tuning& tuning, Rank ranks, Rank rank)
    : call_(call),
      ranks_(ranks),
      rank_(rank),
      window_(tuning.window),
      message_B_(has_blocks(call.collective) ? block(0).length_B : call.size_B),
      is_eager_(message_B_ <= tuning.eager_limit_B && call.collective != alltoall),
      algorithm_(choose(call, ranks, is_eager_)),
      segment_B_(is_eager_ ? tuning.rx_buffer_B : tuning.segment_B),
      segments_(std::max(1U, sim::divide_up(goes_round() ? block(0).length_B : message_B_, segment_B_))),
      lead_((is_eager_ ? std::min(tuning.window, tuning.rx_buffers) : tuning.window) / 4),
      gather_fan_in_(call.algorithm == Algorithm::automatic && message_B_ > kLargestOpenGather_B ? kGatherFanIn
                                                                                                 : ranks - 1) {
  find_relatives();
}

/// Each block starts at a rank of its own. The other rings are chains that begin or end at the root.
bool Plan::goes_round() const {
  return algorithm_ == Algorithm::ring &&
         (call_.collective == allgather || call_.collective == reduce_scatter || call_.collective == allreduce);
}

void Plan::find_relatives() {
  const Rank place = before(rank_, call_.root);
  if (algorithm_ == Algorithm::ring) {
    parent_ = before(rank_, 1);
    children_.assign(place + 1 < ranks_ ? 1 : 0, after(rank_, 1));
  } else if (algorithm_ == Algorithm::tree) {
    const Rank reach = is_root() ? std::bit_ceil(ranks_) : place & (0U - place);
    parent_ = before(rank_, reach);
    for (Rank distance = reach / 2; distance > 0; distance /= 2) {
      if (place + distance < ranks_) {
        children_.push_back(after(rank_, distance));
      }
    }
  } else {
    parent_ = call_.root;
    for (Rank distance = 1; is_root() && distance < ranks_; ++distance) {
      children_.push_back(after(rank_, distance));
    }
  }
}

std::uint32_t Plan::source_B() const {
  if (call_.collective == gather || call_.collective == allgather) {
    return block(rank_).length_B;
  }
  return (call_.collective == broadcast || call_.collective == scatter) && !is_root() ? 0 : call_.size_B;
}

std::uint32_t Plan::result_B() const {
  switch (call_.collective) {
    case broadcast:
      return is_root() ? 0 : call_.size_B;
    case gather:
    case reduce:
      return is_root() ? call_.size_B : 0;
    case scatter:
    case reduce_scatter:
      return block(rank_).length_B;
    case alltoall:
      return ranks_ * block(rank_).length_B;
    default:
      return call_.size_B;
  }
}

std::uint64_t Plan::scratch_B() const {
  const bool sums = call_.collective == reduce || call_.collective == reduce_scatter || call_.collective == allreduce;
  const bool relays = call_.collective == gather && algorithm_ == Algorithm::ring;
  const std::size_t inputs = std::max<std::size_t>(1, children_.size());
  return !is_eager_ && (sums || relays) ? scratch_offset_B(window_ - 1, inputs) : 0;
}

std::uint64_t Plan::scratch_offset_B(std::uint64_t step, std::size_t input) const {
  const std::size_t inputs = std::max<std::size_t>(1, children_.size());
  return (((step % window_) * inputs) + input) * sim::round_up(std::min(segment_B_, message_B_), sim::kCacheLine_B);
}

Part Plan::segment(Part whole, std::uint32_t index) const {
  const std::uint32_t skipped_B = std::min(whole.length_B, index * segment_B_);
  return {whole.offset_B + skipped_B, std::min(segment_B_, whole.length_B - skipped_B)};
}

/// What goes up and down a tree: the vector's segments, or those of all blocks in turn.
std::uint32_t Plan::pieces() const { return call_.collective == reduce_scatter ? segments_ * ranks_ : segments_; }

/// How many pieces a rank sends before it awaits the first that comes back.
std::uint32_t Plan::lag() const {
  if (call_.collective == sendrecv) {
    // A write in place holds nothing up.
    return is_eager_ ? lead_ : 0;
  }
  // If a rank's lag were no more than its parent's, the two would wait for each other in turn.
  const int depth = algorithm_ == Algorithm::tree ? std::popcount(before(rank_, call_.root)) : 1;
  return static_cast<std::uint32_t>(depth) * lead_;
}

std::uint32_t Plan::rounds() const {
  if (goes_round()) {
    return sim::divide_up(segments_, lead_);
  }
  switch (call_.collective) {
    case gather:
      return algorithm_ == Algorithm::ring ? segments_ : segments_ * sim::divide_up(ranks_ - 1, gather_fan_in_);
    case sendrecv:
    case reduce_scatter:
    case allreduce:
    case barrier:
      return pieces() + lag();
    default:
      return segments_;
  }
}

bool Plan::extend(Steps& steps) {
  if (round_ == rounds()) {
    return false;
  }
  if (goes_round()) {
    add_ring(steps);
  } else if (call_.collective == sendrecv) {
    const Part whole{0, call_.size_B};
    add_shift(steps, 1, segment(whole, round_), round_ < lag() ? Part{} : segment(whole, round_ - lag()));
  } else if (call_.collective == alltoall) {
    add_exchange(steps);
  } else if (call_.collective == scatter) {
    add_scatter(steps);
  } else if (call_.collective == gather) {
    algorithm_ == Algorithm::ring ? add_relay(steps) : add_gather(steps);
  } else if (call_.collective == broadcast) {
    add_way_down(steps, round_);
  } else {
    if (round_ < pieces()) {
      add_way_up(steps, round_);
    }
    if (call_.collective != reduce && round_ >= lag() && !is_root()) {
      add_way_down(steps, round_ - lag());
    }
  }
  ++round_;
  return true;
}

void Plan::add(Steps& steps, Step step) const {
  if (step.length_B > 0 || call_.collective == barrier) {
    steps.push_back(std::move(step));
  }
}

void Plan::add_shift(Steps& steps, Rank distance, Part sent, Part received) const {
  add(steps, {sent.length_B, sent.offset_B, {}, {}, {after(rank_, distance)}});
  add(steps, {received.length_B, {}, received.offset_B, {before(rank_, distance)}});
}

void Plan::add_exchange(Steps& steps) const {
  const std::uint32_t own_B = block(rank_).length_B;
  const auto place_of = [&](Rank sender) { return segment({sender * own_B, own_B}, round_); };
  for (Rank distance = 1; distance < ranks_; ++distance) {
    add_shift(steps, distance, segment(block(after(rank_, distance)), round_), place_of(before(rank_, distance)));
  }
  add(steps, {place_of(rank_).length_B, segment(block(rank_), round_).offset_B, place_of(rank_).offset_B});
}

/// In turns 0 to n - 1 a block collects its sum, and ends at its own rank. From n - 1 on it goes round once more.
Step Plan::ring_step(Rank turn, std::uint32_t index) const {
  const Rank middle = ranks_ - 1;
  const Rank first = call_.collective == allgather ? middle : 0;
  const Rank last = call_.collective == reduce_scatter ? middle : 2 * middle;
  const Part whole = block(before(rank_, turn + 1));
  const Part part = segment(whole, index);
  Step step{turn >= first && turn <= last ? part.length_B : 0};
  if (turn <= middle) {
    step.source_B = part.offset_B - (call_.collective == allgather ? whole.offset_B : 0);
  }
  if (turn >= middle) {
    step.result_B = part.offset_B - (call_.collective == reduce_scatter ? whole.offset_B : 0);
  }
  step.from.assign(turn > first ? 1 : 0, before(rank_, 1));
  step.to.assign(turn < last ? 1 : 0, after(rank_, 1));
  return step;
}

void Plan::add_ring(Steps& steps) const {
  for (Rank turn = 0; turn < (2 * ranks_) - 1; ++turn) {
    for (std::uint32_t index = round_ * lead_; index < std::min(segments_, (round_ + 1) * lead_); ++index) {
      add(steps, ring_step(turn, index));
    }
  }
}

void Plan::add_scatter(Steps& steps) const {
  const Part own = segment({0, block(rank_).length_B}, round_);
  if (!is_root()) {
    add(steps, {own.length_B, {}, own.offset_B, {parent_}});
    return;
  }
  for (const Rank child : children_) {
    const Part part = segment(block(child), round_);
    add(steps, {part.length_B, part.offset_B, {}, {}, {child}});
  }
  add(steps, {own.length_B, block(rank_).offset_B + own.offset_B, own.offset_B});
}

void Plan::add_gather(Steps& steps) const {
  const std::uint32_t index = round_ % segments_;
  const Rank first = round_ / segments_ * gather_fan_in_;
  const Part own = segment({0, block(rank_).length_B}, index);
  if (!is_root()) {
    add(steps, {first == 0 ? own.length_B : 0, own.offset_B, {}, {}, {parent_}});
    return;
  }
  for (Rank place = first; place < std::min(ranks_ - 1, first + gather_fan_in_); ++place) {
    const Part part = segment(block(children_[place]), index);
    add(steps, {part.length_B, {}, part.offset_B, {children_[place]}, {}, place == first && index == 0});
  }
  add(steps, {first == 0 ? own.length_B : 0, own.offset_B, block(rank_).offset_B + own.offset_B});
}

/// Each rank passes on its own block, and then those of the ranks behind it.
void Plan::add_relay(Steps& steps) const {
  for (Rank distance = 0; distance < ranks_ - before(rank_, call_.root); ++distance) {
    const Part whole = block(after(rank_, distance));
    const Part part = segment(whole, round_);
    Step step{part.length_B};
    if (distance == 0) {
      step.source_B = part.offset_B - whole.offset_B;
    } else {
      step.from = children_;
    }
    if (is_root()) {
      step.result_B = part.offset_B;
    } else {
      step.to = {parent_};
    }
    add(steps, std::move(step));
  }
}

/// The root passes the sum straight on to those that want it.
void Plan::add_way_up(Steps& steps, std::uint32_t piece) const {
  const bool is_scattered = call_.collective == reduce_scatter;
  const Rank owner = is_scattered ? piece % ranks_ : call_.root;
  const Part whole = is_scattered ? block(owner) : Part{0, call_.size_B};
  const Part part = segment(whole, is_scattered ? piece / ranks_ : piece);
  Step step{part.length_B, part.offset_B, {}, children_};
  if (!is_root() || owner != rank_) {
    step.to = {is_root() ? owner : parent_};
  } else {
    step.result_B = part.offset_B - whole.offset_B;
    if (call_.collective == allreduce || call_.collective == barrier) {
      step.to = children_;
    }
  }
  add(steps, std::move(step));
}

void Plan::add_way_down(Steps& steps, std::uint32_t piece) const {
  if (call_.collective == reduce_scatter) {
    const Part part = segment({0, block(rank_).length_B}, piece / ranks_);
    add(steps, {piece % ranks_ == rank_ ? part.length_B : 0, {}, part.offset_B, {call_.root}});
  } else if (const Part part = segment({0, call_.size_B}, piece); is_root()) {
    add(steps, {part.length_B, part.offset_B, {}, {}, children_});
  } else {
    add(steps, {part.length_B, {}, part.offset_B, {parent_}, children_});
  }
}

}  // namespace nicsim::proto::accl
