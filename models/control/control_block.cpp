#include "models/control/control_block.h"

#include <fmt/format.h>

#include "config/quantity.h"
#include "proto/device/nic_registers.h"

namespace nicsim::control {
namespace reg = proto::control_registers;

ControlBlock::ControlBlock(const sc_core::sc_module_name& name, const sim::Scope& scope, const sim::Clock& clock,
                           sim::Cycles register_cycles, sim::Time reset_time, Sequence sequence)
    : sc_module(name),
      registers(scope, clock, register_cycles),
      scope_(scope),
      clock_(clock),
      reset_time_(reset_time),
      sequence_(std::move(sequence)) {
  registers.add_live(
      reg::kState, [this] { return static_cast<std::uint64_t>(state_); },
      [this](std::uint64_t value) {
        if (const auto state = static_cast<State>(value % 4); state_ != State::resetting && state != State::resetting) {
          set_state(state);
        }
      });
  registers.add(reg::kFailure);
  registers.add(reg::kReset, [this](std::uint64_t value) {
    if ((value & 1U) != 0) {
      reset(ResetCause::function);
    }
  });
  registers.add_read_only(reg::kResetCause, [this] { return static_cast<std::uint64_t>(cause_); });
  registers.add_read_only(reg::kResetCount, [this] { return count_; });
  registers.add(reg::kMailboxCommand, [this](std::uint64_t /*value*/) {
    registers[reg::kMailboxResult] = proto::nic_registers::kRefused;
    set_busy(command_waits_ && state_ != State::resetting);
  });
  registers.add_read_only(reg::kMailboxBusy, [this] { return is_busy_; });
  registers.add(reg::kMailboxResult, [this](std::uint64_t /*value*/) {
    // An answer from before a reset speaks of what is gone.
    if (!is_busy_) {
      registers[reg::kMailboxResult] = proto::nic_registers::kRefused;
    }
    set_busy(false);
  });
  for (unsigned word = 0; word < proto::nic_registers::kArgumentWords; ++word) {
    registers.add(reg::mailbox_argument(word));
  }
  scope.on_failure([this](sim::Simulation::Lines& lines) {
    if (count_ > 0) {
      lines.push_back(fmt::format(
          "its last reset was a {} reset at {:.3f} us, which ended the queues, QPs and regions made before",
          sim::split(reg::kResetCauses, '|').at(static_cast<std::size_t>(cause_)), sim::to_ns(reset_at_) / 1000));
    }
  });
}

void ControlBlock::add_firmware(ports::Attention boot_waits, ports::Attention command_waits) {
  boot_waits_ = std::move(boot_waits);
  command_waits_ = std::move(command_waits);
  set_state(State::booting);
}

void ControlBlock::set_state(State state) {
  state_ = state;
  if (boot_waits_) {
    boot_waits_(state <= State::booting);
  }
}

void ControlBlock::set_busy(bool is_busy) {
  is_busy_ = is_busy;
  if (command_waits_) {
    command_waits_(is_busy);
  }
}

void ControlBlock::reset(ResetCause cause) {
  ++resets_;
  ++count_;
  cause_ = state_ == State::resetting ? std::max(cause_, cause) : cause;
  reset_at_ = scope_.now();
  set_state(State::resetting);
  set_busy(false);
  registers.reset();
  registers[reg::kMailboxResult] = proto::nic_registers::kRefused;
  sequence_.begin(cause_);
  process_.wake_at(next_look_ = clock_.edge_after(reset_at_ + reset_time_));
}

void ControlBlock::end_reset_if_due() {
  if (state_ != State::resetting || !process_.reached(next_look_)) {
    return;
  }
  if (sequence_.is_quiet()) {
    set_state(boot_waits_ ? State::booting : State::ready);
    sequence_.end(cause_);
  } else {
    constexpr sim::Cycles kBetweenLooks{64};
    process_.wake_at(next_look_ = clock_.edge_after(scope_.now(), kBetweenLooks));
  }
}

}  // namespace nicsim::control
