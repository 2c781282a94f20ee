// What resets and faults do to a NIC.

#include "config/input_file.h"
#include "models/firmware/faults.h"
#include "models/nic/nic.h"

namespace nicsim::nic {

void Nic::begin_reset(control::ResetCause cause) {
  on_reset(true);
  if (processor) {
    processor->begin_reset(cause);
  }
  engine.reset();
  std::ranges::for_each(offloads_, &Offload::reset);
  tlb.reset();
  if (ats_cache_) {
    ats_cache_->reset();
  }
  front_end_->set_in_reset(true);
  if (cause != control::ResetCause::function) {
    mac.reset();
  }
}

bool Nic::is_quiet() const {
  return engine.is_quiet() && !tlb.is_resetting() && (!ats_cache_ || !ats_cache_->is_resetting()) &&
         (!processor || processor->is_quiet()) && std::ranges::all_of(offloads_, &Offload::is_quiet);
}

void Nic::end_reset(control::ResetCause cause) {
  on_reset(false);
  front_end_->set_in_reset(false);
  if (processor) {
    processor->end_reset(cause);
  } else {
    engine.enable();
  }
}

void Nic::add_fault_points() {
  const auto time_of = [](const sim::Fault& fault) { return std::max(fault.time("time").value(), sim::kInstant); };
  scope_.fault_point(kSuddenReset, [this, time_of](const sim::Fault& fault, sim::Random /*random*/) {
    const auto cause =
        static_cast<control::ResetCause>(fault.choice("kind", proto::control_registers::kResetCauses).value_or(0));
    sim::refuse_if(cause == control::ResetCause::watchdog && !processor, firmware::kWithoutFirmware);
    timed_faults_.post(time_of(fault), [this, cause, firings = fault.firings] {
      firings.record();
      control.reset(cause);
    });
  });
  if (processor) {
    scope_.fault_point(firmware::kEccError, [this, time_of](const sim::Fault& fault, sim::Random /*random*/) {
      const auto bits = static_cast<unsigned>(fault.number("bits").value_or(1));
      timed_faults_.post(time_of(fault),
                         processor->prepare_ecc_error(fault.word("at").value_or(""), {bits, fault.firings}));
    });
  }
}

}  // namespace nicsim::nic
