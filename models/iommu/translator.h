#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "models/iommu/stream_detector.h"
#include "models/iommu/tlb.h"
#include "models/iommu/walkers.h"
#include "proto/device/translation_registers.h"
#include "sim/register_file.h"
#include "sim/serialiser.h"
#include "sim/timetable.h"

namespace nicsim::iommu {

struct Lookup {
  /// The address of a 4 KiB page.
  std::uint64_t page = 0;
  sim::SpanId span = sim::SpanId::none;
  bool needs_translation = true;
  bool needs_write_right = false;
  bool is_posted = false;
  /// It may not pass an earlier posted request.
  bool is_ordered = true;
};

/// In the host, requests are submitted in order of time and table entries are answered within the call
/// that asks for them, which lets the pipeline run ahead.
enum class Place : std::uint8_t { nic, host };

/// The pipeline that both the IOMMU and the NIC's TLB are: one lookup a cycle, hits under misses, misses
/// to one page merged, and prefetch. A miss with no walker free stops the lookups behind it.
/// Until software has written ROOT, addresses pass unchanged.
///
/// A `Train` is one or more requests to one page. It has `times`, and `split_front` if it can be several.
template <class Train>
class Translator {
 public:
  /// Passes requests on, at their times, with the new address of their page or with none after a fault.
  using Forwarder = std::function<void(Train&, std::optional<std::uint64_t>)>;

  Translator(const sim::Scope& scope, const TranslatorConfig& config, const sim::Clock& clock, Place place,
             Walkers::EntryReader read_entry, Forwarder forward)
      : registers(scope, clock, {1}),
        scope_(scope),
        clock_(clock),
        lookup_time_(clock.time_of({config.lookup_cycles.count - 1})),
        prefetch_pages_(config.entries > 0 ? config.prefetch_pages : 0),
        tlb_(config),
        walkers_(scope, config, std::move(read_entry)),
        forward_(std::move(forward)),
        walker_stall_(scope.window(
            "walkers", place == Place::host ? sim::WindowDepth::host_walkers : sim::WindowDepth::nic_walkers)) {
    if (place == Place::host) {
      process_.add_input(clock.time_of(kCommandCycles));
    }
    registers.add(proto::translation_registers::kRoot, [this](std::uint64_t root) {
      busy_until_ = clock_.edge_after(scope_.now(), kCommandCycles);
      roots_.post(busy_until_, root);
    });
    registers.add_read_only(proto::translation_registers::kBusy, [this] { return scope_.now() < busy_until_; });
    scope.on_stall([this](sim::Simulation::Lines& lines) {
      if (!held_.empty()) {
        lines.push_back(fmt::format("page {:#x} waits for its walk", held_.front().lookup.page));
      }
    });
  }

  sim::RegisterFile registers;

  void submit(const Lookup& lookup, Train&& train) {
    train.times.delay(lookup_time_);
    if (requests_.empty() || !requests_.back().train.times.rejoin(train.times)) {
      const sim::Time first = train.times.front();
      requests_.post(first, {lookup, std::move(train)});
    }
  }

  void on_entry(WalkerId walker, bool is_readable, sim::Time at) {
    sim::ensure(at >= local_time_, "a table entry came after its time had been simulated");
    entries_.post(clock_.edge_after(at, {1}), {walker, is_readable});
  }

 private:
  static constexpr sim::Cycles kCommandCycles{512};

  struct Item {
    Lookup lookup;
    Train train{};
  };

  struct Outcome {
    /// The walk that it waits for. With none, it waits only for its turn.
    std::optional<WalkerId> walker{};
    std::optional<std::uint64_t> page{};
  };

  struct Held : Item {
    Outcome outcome;
  };

  struct Entry {
    WalkerId walker = 0;
    bool is_readable = false;
  };

  void run() {
    const sim::Time now = process_.now();
    const sim::Time horizon = process_.horizon();
    while (true) {
      const sim::Time lookup_at = stalled_since_ || requests_.empty()
                                      ? sim::kNever
                                      : std::max({requests_.front().train.times.front(), port_.free_at(), local_time_});
      const sim::Time other_at = std::min(entries_.next_arrival(), roots_.next_arrival());
      // The bytes of an entry are not there before its time.
      if (lookup_at < other_at ? lookup_at > horizon : other_at > now) {
        process_.wake_at(std::min(lookup_at, other_at));
        return;
      }
      if (lookup_at < other_at) {
        look_up(lookup_at, horizon);
      } else if (local_time_ = other_at; other_at == entries_.next_arrival()) {
        finish_step(entries_.pop());
      } else {
        is_enabled_ = true;
        tlb_.clear();
        walkers_.set_root(roots_.pop());
      }
    }
  }

  /// Looks the first request up, and with it those of its train that come before anything can change.
  void look_up(sim::Time at, sim::Time horizon) {
    Item& head = requests_.front();
    Lookup lookup = head.lookup;
    lookup.needs_translation = lookup.needs_translation && is_enabled_;
    local_time_ = at;
    Outcome outcome{std::nullopt, lookup.page};
    bool is_first_miss = false;
    if (lookup.needs_translation && !translate(lookup, outcome, is_first_miss)) {
      stalled_since_ = local_time_;
      return;
    }

    Train train =
        take_front(std::min({horizon, entries_.next_arrival() - sim::kInstant, roots_.next_arrival() - sim::kInstant}));
    take_port(train.times, at, lookup.needs_translation ? lookup.span : sim::SpanId::none);
    if (lookup.needs_translation) {
      misses_ += is_first_miss ? 1 : 0;
      (outcome.walker ? merged_misses_ : hits_) += train.times.size() - (is_first_miss ? 1 : 0);
    }
    if (must_wait(lookup, outcome)) {
      held_.push_back({{lookup, std::move(train)}, outcome});
    } else {
      forward(train, outcome);
    }
  }

  /// Each lookup has the port for a cycle, and its request may leave at the end of it.
  void take_port(sim::Timetable& train, sim::Time first_at, sim::SpanId span) {
    auto [times, delay] = train.open();
    if (span == sim::SpanId::none) {
      times.front() = first_at - delay;
      port_.occupy_each(times, delay, {1});
    } else {
      for (sim::Time& time : times) {
        const sim::Time submitted = time + delay - lookup_time_;
        time = port_.occupy(std::max(time + delay, first_at), {1}).end;
        scope_.spans().add(sim::Activity::translation, submitted, time);
      }
    }
  }

  /// The first request, and those after it whose lookups are sure to begin by `limit`.
  Train take_front(sim::Time limit) {
    if constexpr (requires(Train train) { train.split_front(1); }) {
      Train& train = requests_.front().train;
      // A lookup frees the port within two cycles of being ready for it.
      const sim::Time longest_turn = clock_.time_of({2}) + sim::kInstant;
      const std::uint32_t size = train.times.size();
      std::uint32_t count = std::max(local_time_, train.times.back()) + (longest_turn * size) <= limit ? size : 1;
      for (sim::Time begins = local_time_; count < size; ++count) {
        begins = std::max(begins + longest_turn, train.times[count]);
        if (begins > limit) {
          break;
        }
      }
      if (count < size) {
        return train.split_front(count);
      }
    }
    return requests_.pop().train;
  }

  /// Also counts a write that waits, for the requests behind it.
  bool must_wait(const Lookup& lookup, const Outcome& outcome) {
    const bool waits = outcome.walker || (lookup.is_ordered && is_write_held_);
    is_write_held_ = is_write_held_ || (waits && lookup.is_posted);
    return waits;
  }

  /// False if it needs a walker and none is free.
  bool translate(const Lookup& lookup, Outcome& outcome, bool& is_first_miss) {
    // Joining a walk comes first, so that requests to one page stay in order.
    outcome = {walkers_.find(lookup.page)};
    if (!outcome.walker) {
      if (const Mapping* mapping = tlb_.find(lookup.page)) {
        outcome = resolve(lookup, *mapping);
      } else if (walkers_.free_count() > 0) {
        is_first_miss = true;
        outcome.walker = walkers_.start(lookup.page, local_time_);
      } else {
        return false;
      }
    }
    if (prefetch_pages_ > 0 && streams_.advances(lookup.page >> sim::kPageBits)) {
      prefetch_after(lookup.page);
    }
    return true;
  }

  void prefetch_after(std::uint64_t page) {
    // The last walker is kept for a real miss.
    for (std::uint32_t ahead = 0; ahead < prefetch_pages_ && walkers_.free_count() > 1; ++ahead) {
      page += sim::kPage_B;
      if (!walkers_.find(page) && !tlb_.contains(page)) {
        ++prefetches_;
        walkers_.start(page, local_time_);
      }
    }
  }

  static Outcome resolve(const Lookup& lookup, const std::optional<Mapping>& mapping) {
    return mapping && (mapping->is_writable || !lookup.needs_write_right)
               ? Outcome{std::nullopt, mapping->translate(lookup.page)}
               : Outcome{};
  }

  void finish_step(Entry entry) {
    const std::optional result = walkers_.step(entry.walker, entry.is_readable, local_time_);
    if (!result) {
      return;
    }
    if (result->mapping) {
      tlb_.insert(result->address, *result->mapping);
    }
    walker_stall_.time += local_time_ - std::exchange(stalled_since_, std::nullopt).value_or(local_time_);
    is_write_held_ = false;
    std::erase_if(held_, [&](Held& held) {
      if (held.outcome.walker == entry.walker) {
        held.outcome = resolve(held.lookup, result->mapping);
      }
      if (must_wait(held.lookup, held.outcome)) {
        return false;
      }
      if (held.lookup.span != sim::SpanId::none) {
        scope_.spans().add(sim::Activity::translation, std::min(held.train.times.front(), local_time_), local_time_);
      }
      held.train.times.retime([this](sim::Time looked_up) { return std::max(looked_up, local_time_); });
      forward(held.train, held.outcome);
      return true;
    });
  }

  void forward(Train& train, const Outcome& outcome) {
    faults_ += outcome.page ? 0 : train.times.size();
    forward_(train, outcome.page);
  }

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Time lookup_time_;  // before the cycle at the port
  std::uint32_t prefetch_pages_;
  Tlb tlb_;
  Walkers walkers_;
  StreamDetector streams_;
  Forwarder forward_;
  sim::Serialiser port_{scope_.rate("lookup"), clock_};
  sim::Load& walker_stall_;

  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Item> requests_{process_};
  sim::Inbox<std::uint64_t> roots_{process_};
  sim::Inbox<Entry> entries_{process_};

  std::vector<Held> held_;  // in order of arrival
  bool is_write_held_ = false;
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
