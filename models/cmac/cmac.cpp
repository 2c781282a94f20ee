#include "models/cmac/cmac.h"

#include <utility>

namespace nicsim::cmac {
namespace {

namespace reg = proto::cmac_registers;

// The AXI4-Lite interface, at the clock that OpenNIC gives it.
constexpr sim::Frequency kRegisterClock{125'000'000};
constexpr sim::Cycles kRegisterCycles{4};

}  // namespace

Cmac::Cmac(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, const link::Config& link)
    : sc_module(name),
      registers(scope, sim::Clock(kRegisterClock), kRegisterCycles),
      tx(scope, config, link, registers, [this](std::uint16_t classes) { hold_user(classes); }),
      rx(
          scope, config, link, registers, [this](std::uint16_t classes) { hold_user(classes); }, tx.mac()),
      pause("pause",
            [this](sim::Time at, ports::PauseSignals::Request request) { tx.request_pause(at, request.classes); }),
      line_rx("line_rx",
              [this](sim::Time at, ports::LineSignal& signal) {
                if (!is_looped_back_) {
                  rx.on_signal(at, std::move(signal));
                }
              }),
      scope_(scope),
      mode_(config.mode),
      lane_mode_(config.lane_mode(link.rate)) {
  power_on_.wake_at({});
  cycles_.attach(registers, "STAT_CYCLE_COUNT", reg::kCycleCount);

  const auto self_clearing = [this](const sim::RegisterSpec& spec, const std::function<void()>& act) {
    registers.add(spec, [this, spec, act](std::uint64_t value) {
      registers[spec] = 0;
      if ((value & 1U) != 0) {
        act();
      }
    });
  };
  self_clearing(reg::kTransceiverReset, [this] { rx.reset_transceivers(); });
  self_clearing(reg::kTick, [this] { tick(); });
  registers.add(reg::kReset, [this](std::uint64_t value) { on_reset(value); });
  registers.add(reg::kTxConfig, [this](std::uint64_t /*value*/) { update_transmitter(); });
  registers.add(reg::kRxConfig, [this](std::uint64_t value) {
    rx.set_enabled((value & reg::kEnable) != 0);
    if ((value & reg::kForceResync) != 0) {
      rx.resynchronise();
    }
  });
  registers.add(reg::kLoopback, [this](std::uint64_t value) {
    is_looped_back_ = (value & 1U) != 0;
    update_transmitter();
  });
  registers.add(reg::kFecEnable, [this](std::uint64_t /*value*/) { update_transmitter(); });
  registers.add_each({reg::kFecMode, reg::kUser});
  registers.add_read_only(reg::kCoreMode, [this] { return mode_ != Mode::caui10; });
  registers.add_read_only(reg::kCoreVersion, [] { return reg::kCoreVersion.reset; });
  registers.add_read_only(reg::kTxStatus, [this] { return (registers[reg::kReset] & reg::kResetTx) != 0; });
}

void Cmac::reset() {
  registers.reset();
  is_looped_back_ = false;
  rx.set_enabled(false);
  rx.set_reset(true);
  rx.reset_transceivers();
  on_reset(0);
}

void Cmac::on_reset(std::uint64_t value) {
  rx.set_reset((value & (reg::kResetRx | reg::kResetRxLanes)) != 0);
  update_transmitter();
}

void Cmac::update_transmitter() {
  const std::uint64_t config = registers[reg::kTxConfig];
  link::Mac::Control control;
  control.state = {.has_signal = (registers[reg::kReset] & reg::kResetTx) == 0,
                   .has_fec = (registers[reg::kFecEnable] & reg::kFecTx) != 0,
                   .sends_local_fault = (config & reg::kSendLocalFault) != 0,
                   .sends_remote_fault = (config & reg::kSendRemoteFault) != 0,
                   .lane_mode = lane_mode_};
  constexpr std::uint32_t kInsteadOfFrames = reg::kSendLocalFault | reg::kSendRemoteFault | reg::kSendIdle;
  control.is_enabled = control.state.has_signal && (config & (reg::kEnable | kInsteadOfFrames)) == reg::kEnable;
  if (is_looped_back_) {
    control.loopback = [this](sim::Time at, ports::LineSignal&& signal) { rx.on_signal(at, std::move(signal)); };
  }
  tx.set_control(std::move(control));
}

// A tick makes the running counts readable (PG203, "Sample Statistics Counter").
void Cmac::tick() {
  const sim::Cycles now = clock_.cycle_at(scope_.now());
  cycles_.add(static_cast<std::uint64_t>(now.count - std::exchange(last_tick_, now).count));
  cycles_.tick();
  tx.statistics.tick();
  rx.statistics.tick();
  rx.uncorrected_codewords.tick();
}

}  // namespace nicsim::cmac
