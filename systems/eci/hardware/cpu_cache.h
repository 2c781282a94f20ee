#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "models/attach/clocked.h"
#include "models/ports/cache_port.h"
#include "systems/eci/formats/cpu_line.h"
#include "systems/eci/hardware/port.h"

namespace nicsim::eci {

/// The CPU's L2, for the lines whose home is the FPGA. It replaces the line that was used least recently.
/// A hit takes one cycle: the costs of software include their accesses to the caches.
class CpuCache : attach::Clocked {
 public:
  CpuCache(const sim::Scope& scope, const Config& config, const sim::Clock& clock, Port& port);

  sim::Target<ports::CachePort> cores{"cores", [this](sim::Time at, ports::CacheRequest& request) {
                                        requests_.post(clock_.edge_after(at, {1}), request);
                                      }};

  void receive(MessageRef message) {
    messages_.post(clock_.edge_after(scope_.now(), config_.cache.cycles), std::move(message));
  }

 private:
  struct Way {
    Line line{};
    proto::eci::CpuLine protocol{};
    std::uint64_t last_use = 0;
    /// The access that awaits the grant.
    ports::CacheRequest miss{};
    LineData data{};
  };
  using Set = std::vector<Way>;

  void run();
  Set& set_of(Line line) { return sets_[scrambled(line) % set_count_]; }
  Way* find(Line line) {
    Set& set = set_of(line);
    const auto found = std::ranges::find(set, line, &Way::line);
    return found != set.end() ? &*found : nullptr;
  }
  bool serve(const ports::CacheRequest& request);
  bool miss(const ports::CacheRequest& request, Way* way);
  void use(Way& way, const ports::CacheRequest& request);
  void take(const Message& message);
  void send_up(Way& way, Event event, sim::Cycles delay, sim::Trace trace = {});
  std::uint32_t& free_ids(Line line) { return free_ids_[scrambled(line) % 2]; }

  const Config& config_;
  std::uint32_t ways_ = std::min(config_.cache.ways, config_.cache.lines());
  std::uint32_t set_count_ = config_.cache.lines() / ways_;
  Port& port_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<ports::CacheRequest> requests_{process_};
  sim::Inbox<MessageRef> messages_{process_};
  boost::unordered_flat_map<std::uint64_t, Set> sets_;
  std::array<std::uint32_t, 2> free_ids_{config_.ids, config_.ids};
  std::uint64_t uses_ = 0;
  /// These accesses wait for a grant to another access, which frees their line, a way or an id.
  std::vector<ports::CacheRequest> blocked_;
  /// These `await_loss` accesses wait for their line to leave the cache.
  std::vector<ports::CacheRequest> watching_;
  sim::Counter hits_ = scope_.counter("hits", "accesses", "Loads and stores that found their line");
  sim::Counter misses_ = scope_.counter("misses", "requests", "Requests to the FPGA for a line or an upgrade");
  sim::Counter victims_ = scope_.counter("victims", "lines", "Lines that were replaced");
  sim::Counter forwards_ = scope_.counter("forwards", "messages", "Demands of the directory to give a line up");
  sim::Counter crossings_ =
      scope_.counter("crossed_forwards", "messages", "Forwards that crossed a victim or overtook a grant");
};

}  // namespace nicsim::eci
