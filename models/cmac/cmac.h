#pragma once

#include "models/cmac/receiver.h"
#include "models/cmac/transmitter.h"

namespace nicsim::cmac {

/// AMD's UltraScale+ 100G Ethernet subsystem (PG203 v3.1), with its registers, at any line rate.
///
/// Its pipelines run at 322.265625 MHz whatever the rate. The user bus, 512 bits at 100 Gb/s, widens with
/// the rate and so always carries 1.65 times as much as the line: it never holds a frame back.
///
/// LLR and CBFC are additions that the real core lacks, and have no registers.
class Cmac : public sc_core::sc_module {
 public:
  Cmac(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, const link::Config& link);

  sim::RegisterFile registers;
  Transmitter tx;
  Receiver rx;
  sim::Target<ports::PauseSignals> pause;
  sim::Target<ports::Line> line_rx;

  /// Puts the registers and the link back into their state at power-on.
  void reset();

 private:
  void update_transmitter();
  void on_reset(std::uint64_t value);
  void tick();
  void hold_user(std::uint16_t classes) { pause.reply(scope_.now(), {classes}); }

  sim::Scope scope_;
  Mode mode_;
  std::uint8_t lane_mode_;
  sim::Clock clock_{kCoreClock};
  sim::Process power_on_{scope_.calendar(), [this] { update_transmitter(); }};
  TickedCounter cycles_;
  sim::Cycles last_tick_{};
  bool is_looped_back_ = false;
};

}  // namespace nicsim::cmac
