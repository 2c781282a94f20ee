#pragma once

#include "models/ports/dma_port.h"
#include "models/slot/config.h"
#include "models/slot/fifo.h"
#include "models/slot/kernel.h"
#include "sim/tickets.h"

// The blocks of a slot that turn memory into streams, and streams into memory.

namespace nicsim::slot {

enum class Direction : std::uint8_t { read, write };

constexpr Status first_error(Status earlier, Status later) { return earlier != Status::ok ? earlier : later; }

/// Where on the host port a transfer begins, or nothing if its caller may not make it.
using Guard = std::function<std::optional<ports::HostAddress>(const Transfer&, Direction)>;

/// Asks for a burst only when `data` has room for it, so a stream that nobody takes holds up nothing else.
class Reader {
 public:
  Reader(const sim::Scope& scope, const Config& config, ports::DmaPort& port, Guard guard);

  Fifo<Transfer> transfers;
  Fifo<Beat> data;

  /// Drops everything, also the replies that have yet to come.
  void reset();
  /// When it last moved anything, or never while a burst is under way.
  [[nodiscard]] sim::Time moved_at() const { return bursts_.empty() ? delivered_at_ : sim::kNever; }

 private:
  struct Burst {
    sim::BufferRef buffer;
    std::uint32_t beats = 0;
    bool is_last = false;
    bool has_failed = false;
    bool is_void = false;
    unsigned parts_missing = 0;
    sim::Time arrived_at{};
  };

  bool ask();
  void deliver(const Burst& burst);
  void on_reply(std::uint32_t ticket, const ports::HostReply& reply);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  std::uint32_t burst_B_;
  Guard guard_;
  ports::DmaChannel dma_;
  sim::TicketQueue<Burst> bursts_;
  std::uint32_t reserved_beats_ = 0;
  /// The bytes of the first transfer that have been asked for.
  std::uint32_t asked_B_ = 0;
  /// The transfer that is being delivered has failed, and its stream has ended.
  bool is_skipping_ = false;
  sim::Time next_at_{};
  sim::Time delivered_at_{};
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::StallTimer stall_;
  sim::Gauge gauge_;
  sim::Counter bytes_ = scope_.counter("read_bytes", "B", "Bytes read from memory");
  sim::Counter bursts_asked_ = scope_.counter("read_bursts", "bursts", "DMA reads");
};

/// Takes a beat a cycle, and packs the bytes into bursts.
class Writer {
 public:
  /// `on_done` is told of each transfer, in order, when no later write can pass it.
  Writer(const sim::Scope& scope, const Config& config, ports::DmaPort& port, Guard guard,
         std::function<void(Status, std::uint32_t written_B)> on_done);

  Fifo<Transfer> transfers;
  Fifo<Beat> data;

  void reset();
  /// When it last took a beat, or never while a burst is under way.
  [[nodiscard]] sim::Time moved_at() const { return bursts_.empty() ? next_at_ : sim::kNever; }

 private:
  struct Open {
    ports::HostAddress next;
    std::uint32_t room_B = 0;
    std::uint32_t written_B = 0;
    Status status = Status::ok;
    std::uint32_t beats = 0;
  };

  struct Burst {
    /// If this burst ends a transfer, the bytes that the whole transfer wrote.
    std::optional<std::uint32_t> written_B;
    Status status = Status::ok;
    bool is_void = false;
    unsigned parts_missing = 0;
  };

  void take(const Beat& beat);
  void submit(bool is_last);
  void on_reply(std::uint32_t ticket, const ports::HostReply& reply);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  std::uint32_t burst_B_;
  std::uint32_t most_bursts_;
  Guard guard_;
  std::function<void(Status, std::uint32_t)> on_done_;
  ports::DmaChannel dma_;
  std::optional<Open> open_;
  sim::BufferRef filling_;
  std::uint32_t filled_B_ = 0;
  sim::TicketQueue<Burst> bursts_;
  Status status_so_far_ = Status::ok;
  sim::Time next_at_{};
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::StallTimer stall_;
  sim::Gauge gauge_;
  sim::Counter bytes_ = scope_.counter("write_bytes", "B", "Bytes written to memory");
};

}  // namespace nicsim::slot
