#pragma once

#include <deque>

#include "models/ports/dma_port.h"
#include "sim/serialiser.h"
#include "sim/tickets.h"
#include "systems/accl/hardware/peers.h"

namespace nicsim::accl {

/// A step that the controller has issued.
struct Job {
  struct Landing {
    sim::VirtualAddress address;
    std::uint32_t rendezvous = 0;
  };

  proto::accl::Step step;
  bool is_eager = false;
  std::optional<sim::VirtualAddress> source{}, result{};
  /// In a rendezvous, where the data of each of `step.from` lands, and where that for each of `step.to` goes.
  std::vector<Landing> landings{};
  std::vector<proto::Segment> targets{};
  /// The mover has chunks of it, or has yet to cut them.
  bool is_moving = false;
  unsigned writes_open = 0;

  [[nodiscard]] bool has_landed(const Peers& peers) const;
};

/// The data mover. It cuts jobs into chunks, which pass four stages in order: the read of the rank's own operand, the
/// reads of those that peers have written, the datapath, and the outputs.
class Mover {
 public:
  Mover(const sim::Scope& scope, const Config& config, Peers& peers, Network& network, ports::DmaPort& port,
        sim::Process& process);

  /// The job must stay until it is no longer moving and has no write open.
  void submit(Job& job);
  /// The owner's process calls it.
  void advance();
  void reset();

 private:
  struct Chunk {
    Job* job = nullptr;
    std::uint32_t offset_B = 0;
    std::uint32_t length_B = 0;
    /// The bytes that the chunk holds of the mover's buffer.
    std::uint32_t room_B = 0;
    /// The sum is built up in the first operand.
    boost::container::small_vector<sim::BufferRef, 2> operands{};
    unsigned reads_open = 0;
    unsigned outputs_open = 0;
    sim::Time leaves_at{};
  };

  void wake() { process_.wake_at(clock_.edge_after(scope_.now())); }
  void on_reply(std::uint32_t ticket, const ports::HostReply& reply);
  void read(std::uint32_t ticket, sim::VirtualAddress address);
  void give_back(Chunk& chunk, std::uint32_t room_B);
  [[nodiscard]] bool are_peers_ready(const Chunk& chunk) const;

  /// Returns false if the buffer is full.
  bool cut();
  void gather();
  void sum(Chunk& chunk);
  void emit(std::uint32_t ticket);

  sim::Scope scope_;
  const Config& config_;
  sim::Clock clock_;
  Peers& peers_;
  Network& network_;
  sim::Process& process_;
  ports::DmaChannel dma_;
  sim::Serialiser datapath_;
  sim::StallTimer buffer_stall_;

  std::deque<Job*> uncut_;
  std::uint32_t cut_B_ = 0;
  sim::TicketQueue<Chunk> chunks_;
  /// The ticket of the next chunk for each stage.
  std::uint32_t to_gather_ = 0, to_sum_ = 0, to_emit_ = 0;
  std::uint32_t used_B_ = 0;
  sim::Gauge level_ = scope_.gauge("buffer", "B", config_.buffer_B, 8);
  sim::Counter summed_bytes_ = scope_.counter("summed_bytes", "B", "Bytes that were added to others");
  sim::Counter sent_bytes_ = scope_.counter("sent_bytes", "B", "Payload for peers, without what was sent again");
};

}  // namespace nicsim::accl
