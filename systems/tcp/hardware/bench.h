#pragma once

#include <deque>

#include "models/ports/byte_streams.h"
#include "sim/register_file.h"
#include "systems/tcp/formats/registers.h"
#include "systems/tcp/hardware/config.h"

namespace nicsim::tcp {

/// User logic that sends a pattern, checks what comes, and may send that back. Its connections take turns, a segment
/// each.
class Bench {
 public:
  Bench(const sim::Scope& scope, const Config& config, Streams& streams, sim::Cycles register_cycles);

  sim::RegisterFile registers;

  void reset();

 private:
  struct Flow final : User {
    Flow(Bench& its_bench, std::uint64_t its_salt) : bench(its_bench), salt(its_salt) {}

    void on_open(Session opened, Endpoint peer) override;
    void on_readable(Session /*session*/) override { bench.offer(*this); }
    void on_space(Session /*session*/) override { bench.offer(*this); }
    void on_end(Session ended, Ending ending) override;

    Bench& bench;
    std::uint64_t salt;
    std::optional<Session> session;
    std::uint64_t sent_B = 0, unsent_B = 0, read_B = 0;
    /// What it has read and has yet to send back. The session has space for it.
    std::uint32_t owed_B = 0;
    sim::Ring<sim::BufferRef> echoes;
    bool is_reader = false, is_writer = false;
  };

  struct Chunk {
    Flow* flow = nullptr;
    sim::BufferRef bytes;
  };

  void on_command(proto::tcp_registers::Command command);
  void add_flows(bool listens);
  void fail(std::uint32_t failure) { failure_ = failure_ != 0 ? failure_ : failure; }
  [[nodiscard]] std::uint32_t next_read_B(const Flow& flow) const;
  [[nodiscard]] std::uint32_t next_write_B(const Flow& flow) const;
  void offer(Flow& flow);
  void read(Flow& flow);
  void write(Flow& flow);
  void run();

  sim::Scope scope_;
  Streams& streams_;
  std::deque<Flow> flows_;
  bool echoes_ = false;
  std::uint64_t size_B_ = 1;
  sim::Ring<Flow*> readers_, writers_;
  std::uint32_t reads_open_ = 0, writes_open_ = 0;
  std::uint32_t opened_ = 0, closed_ = 0, failure_ = 0;
  std::uint64_t received_B_ = 0, messages_ = 0;
  sim::Time sent_at_{}, last_at_{};
  std::vector<std::uint8_t> pattern_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Chunk> reads_{process_};
  sim::Inbox<bool> writes_{process_};
  sim::StallTimer stall_;
};

}  // namespace nicsim::tcp
