#pragma once

#include <map>

#include "models/attach/clocked.h"
#include "proto/device/descriptors.h"
#include "systems/eci/formats/home_map.h"
#include "systems/eci/hardware/applications.h"

namespace nicsim::eci {

/// The application behind `kHeldLines`. It keeps the NIC's completions on the chip, and holds the CPU's read of one
/// back until it has come.
class HeldCompletions : attach::Clocked {
 public:
  using Clocked::Clocked;

  /// Takes the directory's accesses, by offsets into `kHeldLines`.
  sim::MemoryTarget lines{"held_lines", scope_.calendar(),
                          [this](sim::Payload& payload, sim::Time at) { on_line(payload, at); }};
  /// Takes the NIC's writes, which must be of whole entries in `kHeldEntries`.
  sim::Target<LocalPort> entries{"held_entries", [this](sim::Time at, LocalRequest& request) {
                                   arriving_.post(clock_.edge_after(at, {1}), request);
                                 }};

 private:
  void on_line(sim::Payload& payload, sim::Time at);
  void run();
  bool answer(sim::Payload& read, sim::Time at);

  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<LocalRequest> arriving_{process_};
  // The key of both maps is the offset of the entry.
  boost::unordered_flat_map<std::uint64_t, proto::QueueEntry> entries_;
  std::multimap<std::uint64_t, sim::Payload*> held_reads_;
  sim::Counter written_ = scope_.counter("entries", "entries", "Completions that the NIC left with the FPGA");
  sim::Counter holds_ = scope_.counter("held_reads", "reads", "Reads that waited for their completion");
};

}  // namespace nicsim::eci
