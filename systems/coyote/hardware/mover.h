#pragma once

#include "sim/register_file.h"
#include "sim/tickets.h"
#include "systems/coyote/hardware/crossbar.h"

namespace nicsim::coyote {

/// A DMA engine of the driver's. It moves pages between the host and card memory or, with a `Port`, bitstreams from
/// the host into that port.
class Mover {
 public:
  struct Port {
    sim::Serialiser input;
    std::function<void(std::uint64_t vfpga)> begin;
    std::function<void(std::uint64_t vfpga, proto::coyote_registers::BitstreamHeader)> end;
  };

  Mover(const sim::Scope& scope, const Config& config, Crossbar& crossbar, sim::RegisterFile& registers,
        std::uint32_t base, std::optional<Port> port = std::nullopt);

  void reset();

 private:
  struct Move {
    std::uint64_t host = 0, target = 0;
    std::uint32_t length_B = 0;
    bool is_to_host = false, interrupts = false;
  };

  struct Chunk {
    Move move;
    std::uint32_t offset_B = 0;
    sim::BufferRef bytes;
    bool is_read = false, is_void = false;
    sim::Time done_at = sim::kNever;
  };

  void queue(std::uint64_t command);
  void access(std::uint32_t ticket, ports::HostOperation operation);
  void on_reply(const ports::HostReply& reply);
  void pass_on(std::uint32_t ticket);
  void end(const Move& move);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  std::uint32_t most_chunks_;
  Crossbar& crossbar_;
  std::uint32_t client_;
  sim::RegisterFile& registers_;
  std::uint32_t base_;
  std::optional<Port> port_;
  proto::coyote_registers::BitstreamHeader header_;
  sim::Ring<Move> moves_;
  /// The bytes of the first move that have been asked for.
  std::uint32_t asked_B_ = 0;
  sim::TicketQueue<Chunk> chunks_;
  sim::Gauge chunks_gauge_ = scope_.gauge("chunks", "chunks", most_chunks_, 8 * sim::kPage_B);
  /// The ticket of the first chunk that has not been passed on to its target.
  std::uint32_t to_pass_on_ = 0;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::StallTimer stall_;
  sim::Counter from_host_ = scope_.counter("from_host_bytes", "B", "Bytes moved from the host");
  sim::Counter to_host_ = scope_.counter("to_host_bytes", "B", "Bytes moved to the host");
};

}  // namespace nicsim::coyote
