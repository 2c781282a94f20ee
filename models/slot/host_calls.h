#pragma once

#include "models/slot/slot.h"
#include "proto/device/slot_registers.h"
#include "sim/register_file.h"
#include "sim/tickets.h"

namespace nicsim::slot {

/// A slot's registers, and the rings by which the host calls its kernel.
class HostCalls {
 public:
  HostCalls(const sim::Scope& scope, const Config& config, Slot& slot, ports::DmaPort& port);

  sim::RegisterFile registers;
  /// Gets each job whose entry names a QP, just before it is submitted. It has no destination, and this must take its
  /// output to `remote`. It may wrap `on_done`. Without this, such a call fails the run.
  std::function<void(Job&, const Send& remote)> send_output;

  void reset();

 private:
  struct Fetch {
    sim::BufferRef entry;
    bool has_arrived = false;
    bool is_void = false;
  };

  void on_fetched(std::uint32_t ticket, const ports::HostReply& reply);
  bool submit(const proto::slot_registers::CallEntry& entry);
  void give_return(std::uint32_t number, const Outcome& outcome);
  void run();

  sim::Scope scope_;
  Slot& slot_;
  std::uint32_t most_fetches_;
  ports::DmaChannel fetches_;
  ports::DmaChannel returns_;
  sim::TicketQueue<Fetch> fetched_;
  std::uint32_t calls_asked_ = 0;
  std::uint32_t calls_submitted_ = 0;
  sim::Time next_at_{};
  sim::Process process_{scope_.calendar(), [this] { run(); }};
};

}  // namespace nicsim::slot
