#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "models/roce/config.h"
#include "models/roce/dma.h"
#include "proto/wire/ids.h"
#include "sim/bounded_queue.h"
#include "sim/cache.h"

namespace nicsim::roce {

/// Which contexts of QPs and regions are on chip, and the DMA that brings the others from host memory.
/// That DMA is real, but its bytes mean nothing: the state itself stays in the model's tables.
class ContextCache {
 public:
  ContextCache(const sim::Scope& scope, const ContextConfig& config, const sim::Clock& clock, DmaPort& port,
               std::function<void()> on_arrival);

  /// What a packet needs. Fetches end in order, so the last one stands for all.
  struct Need {
    std::uint64_t fetch = 0;
    /// What its misses take of the stage.
    sim::Cycles cycles{};
    sim::Subject subject{};
  };

  // A context that software has just made is on chip.
  void add(proto::QpNumber qp, sim::BusAddress home) { add(qps_, number(qp), home); }
  void add(proto::Key key, sim::BusAddress home) { add(regions_, index_of(key), home); }
  void clear();

  void use(proto::QpNumber qp, Need& need) { use(qps_, number(qp), need); }
  /// A key that names no region needs nothing.
  void use(proto::Key key, Need& need) { use(regions_, index_of(key), need); }

  [[nodiscard]] bool is_met(const Need& need) const { return need.fetch <= fetches_ended_; }
  /// The part of the stages' busy time that misses take.
  [[nodiscard]] const sim::Load& swaps() const { return swaps_; }

 private:
  struct Table {
    sim::Cache<std::uint64_t> on_chip;  // with the fetch that brings each
    std::uint32_t size_B;
    bool is_written_back;
    sim::Counter misses;
    sim::Gauge gauge;
    boost::unordered_flat_map<std::uint64_t, sim::BusAddress> homes{};
  };

  struct Fetch {
    sim::BusAddress home;
    std::uint32_t size_B = 0;
    std::optional<sim::BusAddress> victim;
    sim::SpanId span = sim::SpanId::none;
    bool has_ended = false;
  };

  /// The low byte of a key only tells its versions apart.
  static std::uint32_t index_of(proto::Key key) { return number(key) >> 8U; }
  void add(Table& table, std::uint32_t index, sim::BusAddress home);
  void use(Table& table, std::uint32_t index, Need& need) {
    if (const std::uint64_t* fetch = table.on_chip.find(index)) {
      need.fetch = std::max(need.fetch, *fetch);
    } else {
      miss(table, index, need);
    }
  }
  void miss(Table& table, std::uint32_t index, Need& need);
  void start_fetches();
  void on_reply(std::uint32_t ticket, const ports::HostReply& reply);

  sim::Scope scope_;
  sim::Cycles swap_cycles_;
  sim::Time swap_time_;
  sim::Load& swaps_;
  sim::StallTimer miss_stall_;
  std::function<void()> on_arrival_;
  DmaChannel dma_;
  Table qps_;
  Table regions_;
  /// The stages' lookahead limits how many wait here.
  sim::Ring<Fetch> waiting_;
  sim::BoundedQueue<Fetch> in_flight_;
  std::uint64_t fetches_asked_ = 0;
  std::uint64_t fetches_ended_ = 0;
};

}  // namespace nicsim::roce
