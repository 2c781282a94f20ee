#pragma once

#include <deque>

#include "models/memory/memory.h"
#include "models/ports/dma_port.h"
#include "sim/arbiter.h"
#include "sim/clock.h"
#include "sim/tickets.h"
#include "systems/coyote/formats/registers.h"
#include "systems/coyote/hardware/config.h"

namespace nicsim::coyote {

using proto::coyote_registers::Location;

/// Joins its clients to the host and to card memory. For each of the two, and for reads and writes apart, they take
/// turns packet by packet.
class Crossbar {
 public:
  using ReplyHandler = std::function<void(const ports::HostReply&)>;

  /// Construct it inside a module.
  Crossbar(const sim::Scope& scope, const Config& config, ports::DmaPort& host);

  std::uint32_t add_client(ReplyHandler on_reply);
  /// Takes a read or a write within one page of the bus, or of the card. It arrives at the next edge.
  void submit(std::uint32_t client, Location location, ports::HostRequest request);
  /// Sends an interrupt, which follows the writes that have had their replies.
  void interrupt(sim::BusAddress address);

  [[nodiscard]] bool is_idle() const { return open_packets_ == 0; }

 private:
  struct Packet {
    std::uint32_t client = 0;
    std::uint32_t lane = 0;
    ports::HostRequest request;
  };

  struct Lane {
    sim::StallTimer stall;
    std::deque<sim::Ring<Packet>> waiting{};  // by client
    sim::Arbiter arbiter{};
    std::uint32_t in_flight = 0;
    sim::Time next_at{};
  };

  void issue(Packet packet, sim::Time at);
  void finish(const Packet& packet, ports::HostStatus status);
  void on_host_reply(std::uint32_t ticket, const ports::HostReply& reply);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  std::uint32_t most_in_flight_;
  std::vector<ReplyHandler> clients_;
  /// The host's reads and writes, and then the card's.
  std::vector<Lane> lanes_;
  std::uint64_t open_packets_ = 0;
  ports::DmaChannel host_;
  ports::DmaChannel interrupts_;
  sim::TicketTable<Packet> at_host_;
  memory::Memory memory_;
  sim::MemoryInitiator card_;
  sim::PayloadPool<Packet> payloads_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Packet> arrivals_{process_};
  sim::Inbox<sim::Payload*> card_reads_{process_}, card_writes_{process_};
};

}  // namespace nicsim::coyote
