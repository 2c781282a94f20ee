#pragma once

#include "models/attach/dma_engine.h"
#include "systems/eci/hardware/applications.h"
#include "systems/eci/hardware/port.h"

namespace nicsim::eci {

/// The NIC's DMA, a line at a time. Host memory takes uncached reads, writes and atomics over the link, and the FPGA's
/// own memory is reached through the directory.
class Requester {
 public:
  /// Construct it inside a module. The datapath is the NIC's.
  Requester(const sim::Scope& scope, const Config& config, const sim::Clock& datapath, std::uint32_t width_B,
            Port& port);

  attach::DmaEngine engine;
  /// `local` reaches the FPGA's memory through the directory, and `held` reaches `kHeldEntries`.
  sim::Initiator<LocalPort> local, held;

  void receive(const MessageRef& response);

 private:
  using Tag = attach::DmaEngine::Tag;

  /// The ids of one channel of requests.
  struct Ids {
    std::uint32_t open = 0;
    sim::Ring<sim::Timed<MessageRef>> waiting;
  };

  void issue(sim::Time at, Tag tag);
  void issue_locally(sim::Time at, Tag tag, sim::Initiator<LocalPort>& socket);
  Ids& ids_of(const Message& message);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Cycles cycles_;
  std::uint32_t most_ids_;
  Port& port_;
  std::array<Ids, 4> ids_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<LocalReply> local_replies_{process_};
};

}  // namespace nicsim::eci
