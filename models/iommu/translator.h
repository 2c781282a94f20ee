#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <vector>

#include "models/iommu/stream_detector.h"
#include "models/iommu/tlb.h"
#include "models/iommu/walkers.h"
#include "proto/device/translation_registers.h"
#include "sim/register_file.h"
#include "sim/serialiser.h"

namespace nicsim::iommu {

struct Lookup {
  std::uint64_t address = 0;
  sim::SpanId span = sim::SpanId::none;
  bool needs_translation = true;
  bool needs_write_right = false;
  bool is_posted = false;
  /// It may not pass an earlier posted request.
  bool is_ordered = true;
};

/// The pipeline that both the IOMMU and the NIC's TLB are: one lookup a cycle, hits under misses, misses
/// to one page merged, and prefetch. A miss with no walker free stops the lookups behind it.
/// Until software has written ROOT, addresses pass unchanged.
template <class Request>
class Translator {
 public:
  /// Passes a request on with its new address, or with none after a fault.
  using Forwarder = std::function<void(Request&, std::optional<std::uint64_t>, sim::Time)>;

  Translator(const sim::Scope& scope, const TranslatorConfig& config, const sim::Clock& clock, sim::WindowDepth depth,
             Walkers::EntryReader read_entry, Forwarder forward)
      : registers(scope, clock, {1}),
        scope_(scope),
        clock_(clock),
        lookup_cycles_(config.lookup_cycles),
        prefetch_pages_(config.entries > 0 ? config.prefetch_pages : 0),
        tlb_(config),
        walkers_(scope, config, std::move(read_entry)),
        forward_(std::move(forward)),
        walker_stall_(scope.window("walkers", depth)) {
    registers.add(proto::translation_registers::kRoot, [this](std::uint64_t root) {
      busy_until_ = clock_.edge_after(scope_.now(), kCommandCycles);
      roots_.post(busy_until_, root);
    });
    registers.add_read_only(proto::translation_registers::kBusy, [this] { return scope_.now() < busy_until_; });
    scope.on_stall([this](sim::Simulation::Lines& lines) {
      if (!held_.empty()) {
        lines.push_back(fmt::format("address {:#x} waits for a page walk", held_.front().lookup.address));
      }
    });
  }

  sim::RegisterFile registers;

  /// Lets the pipeline run ahead as far as requests are submitted ahead of time. Table entries must
  /// then be answered within the call that asks for them. Call this once, before any request.
  void set_request_lead(sim::Time lead) { requests_.set_lead(lead); }

  void submit(sim::Time at, const Lookup& lookup, Request request) {
    requests_.post(clock_.edge_after(at, lookup_cycles_), {lookup, std::move(request), at});
  }

  void on_entry(WalkerId walker, bool is_readable, sim::Time at) {
    sim::ensure(at >= local_time_, "a table entry came after its time had been simulated");
    entries_.post(clock_.edge_after(at, {1}), {walker, is_readable});
  }

 private:
  static constexpr sim::Cycles kCommandCycles{512};

  struct Item {
    Lookup lookup;
    Request request{};
    sim::Time submitted{};
    /// The walk that it waits for. With none, it waits only for its turn.
    std::optional<WalkerId> walker{};
    std::optional<std::uint64_t> result{};
  };

  struct Entry {
    WalkerId walker = 0;
    bool is_readable = false;
  };

  void run() {
    const sim::Time horizon = process_.horizon();
    while (true) {
      const sim::Time lookup_at =
          stalled_since_ ? sim::kNever : std::max({requests_.next_arrival(), port_.free_at(), local_time_});
      const sim::Time at = std::min({entries_.next_arrival(), roots_.next_arrival(), lookup_at});
      // The bytes of an entry are not there before its time.
      if (at > (at == entries_.next_arrival() ? process_.now() : horizon)) {
        process_.wake_at(at);
        return;
      }
      local_time_ = at;
      if (at == entries_.next_arrival()) {
        finish_step(entries_.pop());
      } else if (at == roots_.next_arrival()) {
        is_enabled_ = true;
        tlb_.clear();
        walkers_.set_root(roots_.pop());
      } else {
        look_up();
      }
    }
  }

  void look_up() {
    Item& item = requests_.front();
    item.lookup.needs_translation = item.lookup.needs_translation && is_enabled_;
    if (!item.lookup.needs_translation) {
      item.result = item.lookup.address;
    } else if (!translate(item)) {
      stalled_since_ = local_time_;
      return;
    }
    port_.occupy(local_time_, {1});
    if (item.walker || (item.lookup.is_ordered && held_writes_ > 0)) {
      held_writes_ += item.lookup.is_posted ? 1 : 0;
      held_.push_back(requests_.pop());
    } else {
      Item ready = requests_.pop();
      forward(ready);
    }
  }

  /// False if it needs a walker and none is free.
  bool translate(Item& item) {
    const std::uint64_t address = item.lookup.address;
    // Joining a walk comes first, so that requests to one page stay in order.
    item.walker = walkers_.find(address);
    if (item.walker) {
      ++merged_misses_;
    } else if (const Mapping* mapping = tlb_.find(address)) {
      ++hits_;
      resolve(item, *mapping);
    } else if (walkers_.free_count() > 0) {
      ++misses_;
      item.walker = walkers_.start(address, local_time_);
    } else {
      return false;
    }
    if (prefetch_pages_ > 0 && streams_.advances(address >> sim::kPageBits)) {
      prefetch_after(address);
    }
    return true;
  }

  void prefetch_after(std::uint64_t address) {
    // The last walker is kept for a real miss.
    for (std::uint32_t page = 0; page < prefetch_pages_ && walkers_.free_count() > 1; ++page) {
      address += sim::kPage_B;
      if (!walkers_.find(address) && !tlb_.contains(address)) {
        ++prefetches_;
        walkers_.start(address, local_time_);
      }
    }
  }

  static void resolve(Item& item, const std::optional<Mapping>& mapping) {
    item.walker.reset();
    if (mapping && (mapping->is_writable || !item.lookup.needs_write_right)) {
      item.result = mapping->translate(item.lookup.address);
    }
  }

  void finish_step(Entry entry) {
    const std::optional result = walkers_.step(entry.walker, entry.is_readable, local_time_);
    if (!result) {
      return;
    }
    if (result->mapping) {
      tlb_.insert(result->address, *result->mapping);
    }
    if (stalled_since_) {
      walker_stall_.time += local_time_ - *std::exchange(stalled_since_, std::nullopt);
    }
    held_writes_ = 0;
    std::erase_if(held_, [&](Item& item) {
      if (item.walker == entry.walker) {
        resolve(item, result->mapping);
      }
      if (item.walker || (item.lookup.is_ordered && held_writes_ > 0)) {
        held_writes_ += item.lookup.is_posted ? 1 : 0;
        return false;
      }
      forward(item);
      return true;
    });
  }

  void forward(Item& item) {
    if (item.lookup.span != sim::SpanId::none && item.lookup.needs_translation) {
      scope_.spans().add(sim::Activity::translation, item.submitted, local_time_);
    }
    if (!item.result) {
      ++faults_;
    }
    forward_(item.request, item.result, local_time_);
  }

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Cycles lookup_cycles_;
  std::uint32_t prefetch_pages_;
  Tlb tlb_;
  Walkers walkers_;
  StreamDetector streams_;
  Forwarder forward_;
  sim::Serialiser port_{scope_.rate("lookup"), clock_};
  sim::Load& walker_stall_;

  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Process entry_process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Item> requests_{process_, sim::kNever};
  sim::Inbox<std::uint64_t> roots_{process_, clock_.time_of(kCommandCycles)};
  sim::Inbox<Entry> entries_{entry_process_};

  std::vector<Item> held_;  // in order of arrival
  int held_writes_ = 0;
  sim::Time local_time_{};
  sim::Time busy_until_{};
  std::optional<sim::Time> stalled_since_;
  bool is_enabled_ = false;

  sim::Counter hits_ = scope_.counter("hits", "lookups", "Lookups that found their page");
  sim::Counter misses_ = scope_.counter("misses", "lookups", "Lookups that started a walk");
  sim::Counter merged_misses_ = scope_.counter("merged_misses", "lookups", "Lookups that joined a walk");
  sim::Counter prefetches_ = scope_.counter("prefetches", "walks", "Walks started ahead of a stream");
  sim::Counter faults_ = scope_.counter("faults", "lookups", "Requests to a page that is unmapped or read-only");
};

}  // namespace nicsim::iommu
