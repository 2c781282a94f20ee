#pragma once

#include <deque>

#include "report/results.h"
#include "sim/clock.h"
#include "sim/memory_socket.h"
#include "sim/simulation.h"
#include "software/cpu.h"
#include "systems/card/hardware/memory.h"
#include "systems/card/workloads/content.h"
#include "workloads/standalone.h"

namespace nicsim::card {

/// Runs mem_bw or mem_lat as Shuhai does, with an engine at each port that sends as fast as the port takes.
/// The measurement ends when the first stream has all its responses, so that it covers only the time of contention.
class CardBenchmark : public sc_core::sc_module {
 public:
  /// Binds itself to the plan's ports of `memory`, whose scope that is. It gives `workload` a row for the sum of all
  /// streams, and then one for each if there are several.
  CardBenchmark(const sc_core::sc_module_name& name, const sim::Scope& scope, Memory& memory, const CardPlan& plan,
                workloads::Standalone& workload);

  void start(sim::Time at);
  /// Returns when every request has its response.
  void wait_for_end(software::Cpu& cpu);

 private:
  struct Engine {
    const CardStream& stream;
    sim::MemoryInitiator& socket;
    /// A slot for each request in flight.
    std::vector<std::uint8_t> data;
    std::uint64_t sent = 0;
    std::uint64_t answered = 0;
  };

  struct Sent {
    Engine* engine = nullptr;
    std::uint64_t access = 0;
    sim::Time at{};
  };

  void send(Engine& engine);
  void take_response(sim::Payload& payload);
  void run();
  [[nodiscard]] report::Bottleneck find_limit() const;
  void add_latency_row();
  void add_bandwidth_rows();

  sim::Scope scope_;
  const CardPlan& plan_;
  workloads::Term& term_;
  std::vector<report::Row>& rows_;
  CardContent content_;
  sim::Time began_{};
  sim::Statistics::Snapshot before_;
  std::deque<sim::MemoryInitiator> sockets_;
  std::deque<Engine> engines_;
  sim::PayloadPool<Sent> payloads_;
  std::vector<sim::Time> latencies_;
  sc_core::sc_event ended_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<sim::Payload*> responses_{process_};
};

}  // namespace nicsim::card
