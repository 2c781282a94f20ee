#include "systems/card/hardware/controller.h"

#include <algorithm>

namespace nicsim::card {

using sim::Cycles;

void Controller::take_in(Cycles now) {
  Burst& burst = *arriving_;
  const sim::PhysicalAddress in_channel{(burst.address.value + taken_B_) % config_.dram.channel_B()};
  const std::uint32_t left_B = static_cast<std::uint32_t>(burst.data.size()) - taken_B_;
  const std::uint32_t length_B = sim::length_to_boundary(in_channel.value, left_B, sim::kCacheLine_B);
  queue_.push_back({{&burst, taken_B_, length_B}, channel_.decode(in_channel, length_B, burst.is_write, now)});
  takes_at_ = now + Cycles{burst.is_write ? queue_.back().command.column_count : 1};
  taken_B_ += length_B;
  if (length_B == left_B) {
    arriving_ = nullptr;
    taken_B_ = 0;
  }
}

// Nothing passes a write to its line, and a write passes nothing on its line.
bool Controller::must_wait_for_older(std::size_t index) const {
  const auto line_of = [](const Entry& entry) {
    return (entry.piece.burst->address.value + entry.piece.offset_B) / sim::kCacheLine_B;
  };
  const Entry& newer = queue_[index];
  return std::ranges::any_of(std::span(queue_).first(index), [&](const Entry& older) {
    return (older.command.is_write || newer.command.is_write) && line_of(older) == line_of(newer);
  });
}

std::size_t Controller::choose() const {
  if (!config_.reorders || queue_.front().passed >= config_.age_limit) {
    return 0;
  }
  std::size_t best = 0;
  Cycles soonest = channel_.earliest(queue_.front().command);
  for (std::size_t index = 1; index < queue_.size() && soonest > channel_.free_at(); ++index) {
    if (const Cycles at = channel_.earliest(queue_[index].command); at < soonest && !must_wait_for_older(index)) {
      best = index;
      soonest = at;
    }
  }
  return best;
}

std::optional<Controller::Piece> Controller::step(Cycles now) {
  if (arriving_ != nullptr && has_room() && takes_at_ <= now) {
    take_in(now);
  }
  if (!issued_ && !queue_.empty() && channel_.free_at() <= now) {
    const auto chosen = queue_.begin() + static_cast<std::ptrdiff_t>(choose());
    std::for_each(queue_.begin(), chosen, [](Entry& older) { ++older.passed; });
    issued_ = chosen->piece;
    chosen->command.is_from_full_queue = queue_.size() + 1 >= config_.dram.queue;
    issued_ends_at_ = channel_.issue(chosen->command);
    queue_.erase(chosen);
  }
  return issued_ && issued_ends_at_ <= now ? std::exchange(issued_, std::nullopt) : std::nullopt;
}

}  // namespace nicsim::card
