#pragma once

#include <deque>

#include "report/results.h"
#include "sim/clock.h"
#include "sim/memory_socket.h"
#include "sim/simulation.h"
#include "software/cpu.h"
#include "systems/card/workloads/content.h"

namespace nicsim::workloads {

/// Runs mem_bw or mem_lat as Shuhai does, with an engine at each port that sends as fast as the port takes.
/// The measurement ends when the first stream has all its responses, so that it covers only the time of contention.
class CardBenchmark : public sc_core::sc_module {
 public:
  /// `memory` is the scope of the memory under test, and `clock` that of its ports.
  CardBenchmark(const sc_core::sc_module_name& name, const sim::Scope& memory, const CardPlan& plan,
                const sim::Clock& clock, sim::Storage& storage);

  /// For the n-th port of the plan. The caller binds it.
  sim::MemoryInitiator& socket(std::size_t index) { return sockets_[index]; }

  /// Returns when every request has its response.
  void wait_for_end(software::Cpu& cpu);
  /// The sum of all streams, and then each if there are several. There are none until the measurement has ended.
  [[nodiscard]] const std::vector<report::Row>& rows() const { return rows_; }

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
  [[nodiscard]] sim::Bottleneck find_limit() const;
  void add_latency_row();
  void add_bandwidth_rows();

  sim::Scope scope_;
  const CardPlan& plan_;
  sim::Clock clock_;
  Term term_{plan_.duration};
  CardContent content_;
  std::deque<sim::MemoryInitiator> sockets_;
  std::deque<Engine> engines_;
  sim::PayloadPool<Sent> payloads_;
  std::vector<sim::Time> latencies_;
  std::vector<report::Row> rows_;
  sc_core::sc_event ended_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<sim::Payload*> responses_{process_};
};

}  // namespace nicsim::workloads
