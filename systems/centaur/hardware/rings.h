#pragma once

#include "models/ports/dma_port.h"
#include "models/slot/fifo.h"
#include "models/slot/kernel.h"
#include "sim/tickets.h"
#include "systems/centaur/formats/registers.h"
#include "systems/centaur/hardware/config.h"

// Streams through rings in the shared space.

namespace nicsim::centaur {

using proto::centaur::Index;
using proto::centaur::StreamEnd;

/// What the blocks of one slot are built from.
struct Wiring {
  const sim::Scope& scope;
  const Config& config;
  ports::DmaPort& data;
  /// The port for queues, indices and status lines.
  ports::DmaPort& control;
};

/// Polls or publishes an index, one access at a time. `owner` is woken when that ends.
class IndexLine {
 public:
  IndexLine(const sim::Scope& scope, const Config& config, ports::DmaPort& port, sim::Process& owner);

  /// The index as it was last read or written.
  Index value;

  [[nodiscard]] bool is_busy() const { return is_busy_; }
  /// Either nobody polls it, or a poll that began at `since` or later has found what the one before it found.
  [[nodiscard]] bool has_no_news(sim::Time since) const {
    return (!is_busy_ && scope_.now() > next_poll_at_) || unchanged_at_ >= since;
  }
  // These do nothing while it is busy.
  void poll(sim::VirtualAddress address);
  void publish(sim::VirtualAddress address, Index index);

 private:
  void on_reply(const ports::HostReply& reply);

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Cycles poll_cycles_;
  sim::Process& owner_;
  ports::DmaChannel dma_;
  sim::BufferRef polled_;
  bool is_busy_ = false;
  sim::Time next_poll_at_{};
  sim::Time polled_at_{};
  /// When the last poll that has been answered began, unless it brought news.
  std::optional<sim::Time> unchanged_at_;
};

/// One end of a ring. It moves bursts in order, publishes its own index, and polls the other end's.
class RingEnd {
 public:
  RingEnd(const RingEnd&) = delete;
  RingEnd& operator=(const RingEnd&) = delete;
  virtual ~RingEnd() = default;

  void start(const StreamEnd& ring);
  void stop();
  [[nodiscard]] bool is_idle() const { return !is_open_ && bursts_.empty() && !own_.is_busy() && !other_.is_busy(); }
  [[nodiscard]] bool has_no_news(sim::Time since) const { return other_.has_no_news(since); }

 protected:
  struct Burst {
    sim::BufferRef bytes;
    /// If it is not open, the stream ends with this burst.
    Index::State state = Index::State::open;
    bool is_done = false;
  };

  /// `watcher` is woken when it falls idle.
  RingEnd(const Wiring& wiring, sim::Process& watcher);

  /// Reads or writes the ring's next bytes.
  void move(Burst burst, ports::HostOperation operation);
  /// Called only while it is open.
  virtual void advance() = 0;

  sim::Scope scope_;
  sim::Clock clock_;
  std::uint32_t burst_B_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  IndexLine own_, other_;
  proto::centaur::Ring ring_;
  std::uint32_t capacity_B_ = 0;
  bool is_open_ = false;
  /// What has been asked of memory, and what of that has been done in order.
  Index asked_, done_;
  sim::TicketQueue<Burst> bursts_;
  /// What a writer has taken for its next burst.
  sim::BufferRef filling_;

  Burst retire();

 private:
  void run();

  sim::Process& watcher_;
  ports::DmaChannel dma_;
};

class RingReader final : public RingEnd {
 public:
  RingReader(const Wiring& wiring, sim::Process& watcher, slot::Fifo<slot::Beat>& into)
      : RingEnd(wiring, watcher), into_(into) {}

 private:
  void deliver(const Burst& burst);
  void advance() override;

  slot::Fifo<slot::Beat>& into_;
};

class RingWriter final : public RingEnd {
 public:
  RingWriter(const Wiring& wiring, sim::Process& watcher)
      : RingEnd(wiring, watcher),
        lines(clock_, wiring.config.slot.fifo_depth),
        most_bursts_(wiring.config.slot.write_bursts) {}

  /// The lines to be written. All but the last of a stream are whole.
  slot::Fifo<slot::Beat> lines;

  /// When it last took a line.
  [[nodiscard]] sim::Time moved_at() const { return next_at_; }

 private:
  void take(const slot::Beat& line);
  void advance() override;

  std::uint32_t most_bursts_;
  sim::Time next_at_{};
};

}  // namespace nicsim::centaur
