#pragma once

#include <functional>
#include <string>

#include "models/firmware/processor.h"

namespace nicsim::firmware {

/// The processor's own registers: the console, the timer, the watchdog and the record of errors.
class SystemBlock {
 public:
  struct Hooks {
    std::function<void(const std::string&)> print;
    std::function<void()> exit;
    std::function<void()> watchdog;
    std::function<void()> error_interrupt;
  };

  SystemBlock(const sim::Scope& scope, const Config& config, std::uint32_t straps, sim::RegisterFile& registers,
              Processor& processor, Hooks hooks);

  void on_ecc_error(std::uint32_t address, bool is_corrected);
  void on_completion_error(sim::BusAddress address);

  void reset();
  /// Prints the console's last line, if that has no line feed.
  void flush_console() {
    if (!line_.empty()) {
      put('\n');
    }
  }

 private:
  void put(char character);
  void add_error(std::uint32_t bit) {
    errors_ |= bit;
    hooks_.error_interrupt();
  }
  void restart_watchdog();
  void check_watchdog();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::RegisterFile& registers_;
  Processor& processor_;
  Hooks hooks_;
  std::string line_;
  std::uint32_t errors_ = 0;
  std::uint32_t ecc_address_ = 0;
  sim::BusAddress pcie_address_;
  sim::Time watchdog_due_ = sim::kNever;
  sim::Process watchdog_{scope_.calendar(), [this] { check_watchdog(); }};
  sim::Counter ecc_errors_ = scope_.mishap("ecc_errors", "reads", "Reads of local memory that met wrong bits");
};

}  // namespace nicsim::firmware
