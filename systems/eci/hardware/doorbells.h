#pragma once

#include <map>

#include "models/attach/clocked.h"
#include "systems/eci/formats/home_map.h"
#include "systems/eci/hardware/applications.h"

namespace nicsim::eci {

/// The application behind the doorbell lines, which stands where memory would.
///
/// Software fills one line of a pair and misses on its twin. This holds that read back, has the directory pull the full
/// line, makes the register write that it holds, and then answers the read with an empty line.
class Doorbells : attach::Clocked {
 public:
  Doorbells(const sim::Scope& scope, const sim::Clock& clock);

  /// Takes the directory's accesses, by offsets into `kDoorbellLines`.
  sim::MemoryTarget lines{"doorbell_lines", scope_.calendar(),
                          [this](sim::Payload& payload, sim::Time at) { on_line(payload, at); }};
  sim::Initiator<LocalPort> local{"doorbell_local",
                                  [this](sim::Time at, LocalReply& reply) { pulled_.post(at, reply); }};
  sim::MemoryInitiator bar{"doorbell_bar", scope_.calendar(), [this](sim::Payload& payload, sim::Time at) {
                             let_go(*sim::PayloadPool<Ringing>::of(payload).context.read, at);
                             payload.release();
                           }};

 private:
  struct Ringing {
    proto::eci::DoorbellLine line;
    sim::Payload* read = nullptr;
  };

  void on_line(sim::Payload& payload, sim::Time at);
  void run();
  void let_go(sim::Payload& read, sim::Time at) {
    std::ranges::fill(sim::data_of(read), 0);
    lines.respond(read, clock_.edge_after(at, {1}));
  }

  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<LocalReply> pulled_{process_};
  // The key of both maps is the offset of the line that is pulled.
  std::map<std::uint64_t, sim::Payload*> held_reads_;
  std::map<std::uint64_t, proto::eci::DoorbellLine> written_back_;
  sim::PayloadPool<Ringing> writes_;
  sim::Counter rung_ = scope_.counter("rung", "lines", "Doorbells that came as cache lines");
};

}  // namespace nicsim::eci
