#include "models/firmware/system_block.h"

#include <fmt/format.h>

#include <cctype>
#include <utility>

namespace nicsim::firmware {

namespace system_reg = proto::system_registers;

SystemBlock::SystemBlock(const sim::Scope& scope, const Config& config, std::uint32_t straps,
                         sim::RegisterFile& registers, Processor& processor, Hooks hooks)
    : scope_(scope), clock_(config.clock), registers_(registers), processor_(processor), hooks_(std::move(hooks)) {
  registers.add(system_reg::kConsole, [this](std::uint64_t value) { put(static_cast<char>(value)); });
  registers.add(system_reg::kExit, [this](std::uint64_t status) {
    flush_console();
    if (status != 0) {
      processor_.fail(fmt::format("the firmware exited with status {}", static_cast<std::int32_t>(status)));
    }
    processor_.stop();
    hooks_.exit();
  });
  registers.add(system_reg::kUnhandled, [this](std::uint64_t /*value*/) { processor_.report_unhandled(); });
  registers.add_read_only(system_reg::kMemorySize, [size_B = config.memory_B] { return size_B; });
  registers.add_read_only(system_reg::kClock, [hz = config.clock.hz] { return hz / 1000; });
  registers.add_read_only(system_reg::kStraps, [straps] { return straps; });
  registers.add_each({system_reg::kTimerCompare, system_reg::kWatchdogCycles});
  processor.timer_compare = &registers[system_reg::kTimerCompare];
  for (const sim::RegisterSpec& spec : {system_reg::kWatchdogEnable, system_reg::kWatchdogKick}) {
    registers.add(spec, [this](std::uint64_t /*value*/) { restart_watchdog(); });
  }
  registers.add_live(
      system_reg::kErrors, [this] { return errors_; },
      [this](std::uint64_t cleared) { errors_ &= ~static_cast<std::uint32_t>(cleared); });
  registers.add_read_only(system_reg::kEccAddress, [this] { return ecc_address_; });
  registers.add_read_only(system_reg::kPcieAddress, [this] { return pcie_address_.value; });
}

// What firmware prints is plain ASCII, whatever it sends.
void SystemBlock::put(char character) {
  constexpr std::size_t kLongestLine = 4096;
  if (character != '\n' && character != '\r') {
    line_ += std::isprint(static_cast<unsigned char>(character)) != 0 || character == '\t' ? character : '?';
  }
  if (character == '\n' || line_.size() == kLongestLine) {
    hooks_.print(std::exchange(line_, {}));
  }
}

void SystemBlock::on_ecc_error(std::uint32_t address, bool is_corrected) {
  ++ecc_errors_;
  ecc_address_ = address;
  add_error(is_corrected ? system_reg::kEccCorrected : system_reg::kEccUncorrectable);
}

void SystemBlock::on_completion_error(sim::BusAddress address) {
  pcie_address_ = address;
  add_error(system_reg::kPcieCompletion);
}

void SystemBlock::restart_watchdog() {
  const sim::Cycles cycles{static_cast<std::int64_t>(registers_[system_reg::kWatchdogCycles])};
  watchdog_due_ =
      (registers_[system_reg::kWatchdogEnable] & 1U) != 0 ? clock_.edge_after(scope_.now(), cycles) : sim::kNever;
  watchdog_.wake_at(watchdog_due_);
}

void SystemBlock::check_watchdog() {
  if (!processor_.is_stopped() && !processor_.is_halted() && watchdog_.reached(watchdog_due_)) {
    hooks_.watchdog();
  }
}

void SystemBlock::reset() {
  flush_console();
  registers_.reset();
  errors_ = 0;
  watchdog_due_ = sim::kNever;
}

}  // namespace nicsim::firmware
