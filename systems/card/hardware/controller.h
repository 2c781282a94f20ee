#pragma once

#include <optional>
#include <vector>

#include "models/memory/channel.h"
#include "systems/card/hardware/burst.h"
#include "systems/card/hardware/config.h"

namespace nicsim::card {

/// The controller of one channel. It cuts bursts into commands of up to 64 B, queues them, and picks the next.
class Controller {
 public:
  Controller(const sim::Scope& memory, unsigned index, const Config& config, memory::RowCounters& rows)
      : config_(config), channel_(memory, index, config.dram, rows) {}

  [[nodiscard]] bool can_accept() const { return arriving_ == nullptr; }
  void accept(Burst& burst) { arriving_ = &burst; }

  /// The bytes of a burst that one command moves.
  struct Piece {
    Burst* burst = nullptr;
    std::uint32_t offset_B = 0;
    std::uint32_t length_B = 0;
  };
  /// Does one cycle's work. Returns the piece whose last column is in this cycle.
  std::optional<Piece> step(sim::Cycles now);
  /// Until then `step` has nothing to do, unless a burst is accepted. It may lie in the past.
  [[nodiscard]] sim::Cycles next_step() const {
    const sim::Cycles next = issued_ ? issued_ends_at_ : queue_.empty() ? kNoCycle : channel_.free_at();
    return arriving_ != nullptr && has_room() ? std::min(next, takes_at_) : next;
  }

 private:
  struct Entry {
    Piece piece;
    memory::Channel::Command command;
    /// Newer commands that have gone before it.
    std::uint32_t passed = 0;
  };

  [[nodiscard]] bool has_room() const { return queue_.size() + (issued_ ? 1 : 0) < config_.dram.queue; }
  void take_in(sim::Cycles now);
  [[nodiscard]] bool must_wait_for_older(std::size_t index) const;
  [[nodiscard]] std::size_t choose() const;

  const Config& config_;
  memory::Channel channel_;
  Burst* arriving_ = nullptr;
  std::uint32_t taken_B_ = 0;
  sim::Cycles takes_at_{};
  std::vector<Entry> queue_;
  /// The piece that the DRAM is moving. It keeps its room in the queue until its last column.
  std::optional<Piece> issued_;
  sim::Cycles issued_ends_at_{};
};

}  // namespace nicsim::card
