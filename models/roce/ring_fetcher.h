#pragma once

#include <functional>
#include <vector>

#include "models/roce/config.h"
#include "models/roce/dma.h"
#include "sim/arbiter.h"
#include "sim/bounded_queue.h"
#include "sim/serialiser.h"

namespace nicsim::roce {

/// Reads what software has posted to the rings in host memory, in turn among the rings and in order
/// within each. It counts in units: blocks of a send ring, or requests of a receive ring.
class RingFetcher {
 public:
  using RingId = std::uint32_t;

  struct Shape {
    sim::BusAddress base;
    std::uint32_t depth = 0;
    std::uint32_t unit_B = 0;
    /// The most units that may be fetched and not yet consumed.
    std::uint32_t window = 0;
    /// Of a send ring. A receive ring has 0.
    std::uint32_t qp = 0;
  };

  RingFetcher(const sim::Scope& scope, const Config& config, DmaPort& port,
              std::function<void(RingId, proto::ConstBytes, sim::SpanId)> deliver);

  RingId add(const Shape& shape, std::uint32_t first_index);
  /// `posted` counts units from `first_index` on, and wraps.
  void ring_doorbell(RingId id, std::uint32_t posted);
  /// A doorbell for one more unit, which it carries. That saves the fetch if no earlier unit still needs one.
  void push(RingId id, proto::ConstBytes unit);
  void consume(RingId id, std::uint32_t units);
  /// Forgets what has been posted so far.
  void discard(RingId id);
  void discard_all();

  /// Posted and not consumed.
  [[nodiscard]] std::uint32_t backlog(RingId id) const { return rings_[id].posted - rings_[id].consumed; }

 private:
  struct HostRing {
    Shape shape;
    std::uint32_t posted = 0;
    std::uint32_t fetched = 0;
    std::uint32_t consumed = 0;
    std::uint32_t generation = 0;
    std::uint32_t fetches_in_flight = 0;
  };

  struct Fetch {
    RingId ring = 0;
    std::uint32_t generation = 0;
    sim::BufferRef buffer;
    unsigned parts_missing = 0;
    sim::Time decoded_at = sim::kNever;
    sim::SpanId span = sim::SpanId::none;
  };

  [[nodiscard]] std::uint32_t units_to_fetch(const HostRing& ring) const;
  void ask_for_turn(RingId id);
  void issue(RingId id);
  void show_prefetched(const HostRing& ring, std::int64_t units) const {
    prefetched_.add(scope_.now(), units * ring.shape.unit_B);
  }
  void on_reply(std::uint32_t ticket, const ports::HostReply& reply);
  void deliver(const Fetch& fetch);
  void run();

  sim::Scope scope_;
  std::uint32_t fetch_B_;
  sim::Clock clock_;
  sim::Cycles decode_cycles_;
  std::function<void(RingId, proto::ConstBytes, sim::SpanId)> deliver_;
  DmaChannel dma_;
  std::vector<HostRing> rings_;
  sim::Arbiter arbiter_;
  sim::Pipeline issue_;
  sim::BoundedQueue<Fetch> fetches_;
  sim::Ring<Fetch> pushed_;
  /// Each ring adds its own room.
  sim::Gauge prefetched_ = scope_.gauge("prefetched_requests", "B", 0, 8);
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Counter fetch_count_ = scope_.counter("request_fetches", "reads", "DMA reads of work requests");
  sim::Counter push_count_ =
      scope_.counter("pushed_blocks", "blocks", "Blocks of work requests that were taken from a doorbell");
};

}  // namespace nicsim::roce
