#pragma once

#include <map>

#include "proto/device/descriptors.h"
#include "sim/memory_socket.h"
#include "systems/eci/formats/home_map.h"
#include "systems/eci/hardware/applications.h"

namespace nicsim::eci {

/// The application behind `kHeldLines`. It keeps the NIC's completions on the chip, and holds the CPU's read of one
/// back until it has come.
class HeldCompletions {
 public:
  /// Construct it inside a module.
  HeldCompletions(const sim::Scope& scope, const sim::Clock& clock);

  /// Takes the directory's accesses, by offsets into `kHeldLines`.
  sim::MemoryTarget lines;
  /// Takes the NIC's writes, which must be of whole entries in `kHeldEntries`.
  sim::Target<LocalPort> entries;

 private:
  void on_line(sim::Payload& payload, sim::Time at);
  void run();
  bool answer(sim::Payload& read, sim::Time at);

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<LocalRequest> arriving_{process_};
  // The key of both maps is the offset of the entry.
  boost::unordered_flat_map<std::uint64_t, proto::QueueEntry> entries_;
  std::multimap<std::uint64_t, sim::Payload*> held_reads_;
  sim::Counter written_ = scope_.counter("entries", "entries", "Completions that the NIC left with the FPGA");
  sim::Counter holds_ = scope_.counter("held_reads", "reads", "Reads that waited for their completion");
};

}  // namespace nicsim::eci
