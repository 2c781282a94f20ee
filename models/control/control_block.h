#pragma once

#include <functional>

#include "models/ports/attention.h"
#include "proto/device/control_registers.h"
#include "sim/register_file.h"

namespace nicsim::control {

using proto::control_registers::ResetCause;

/// Carries out resets, and holds the state of the boot handshake and the mailbox.
class ControlBlock : public sc_core::sc_module {
 public:
  /// What a reset does to the rest of the NIC.
  struct Sequence {
    std::function<void(ResetCause)> begin;
    /// Says whether all DMA has ended.
    std::function<bool()> is_quiet;
    std::function<void(ResetCause)> end;
  };

  /// A reset lasts for `reset_time`, and then until the NIC is quiet.
  ControlBlock(const sc_core::sc_module_name& name, const sim::Scope& scope, const sim::Clock& clock,
               sim::Cycles register_cycles, sim::Time reset_time, Sequence sequence);

  sim::RegisterFile registers;

  /// Without this the NIC is ready by itself, and refuses every command in the mailbox.
  void add_firmware(ports::Attention boot_waits, ports::Attention command_waits);
  void reset(ResetCause cause);

 private:
  using State = proto::control_registers::State;

  void set_state(State state);
  void set_busy(bool is_busy);
  void end_reset_if_due();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Time reset_time_;
  Sequence sequence_;
  ports::Attention boot_waits_;
  ports::Attention command_waits_;
  State state_ = State::ready;
  bool is_busy_ = false;
  ResetCause cause_ = ResetCause::power;
  std::uint32_t count_ = 0;
  sim::Time reset_at_{};
  sim::Time next_look_{};
  sim::Process process_{scope_.calendar(), [this] { end_reset_if_due(); }};
  sim::Counter resets_ = scope_.counter("resets", "resets", "Resets of any kind after the first power-on");
};

}  // namespace nicsim::control
