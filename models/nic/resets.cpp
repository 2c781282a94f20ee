// What resets and faults do to a NIC.

#include "models/nic/nic.h"

namespace nicsim::nic {

void Nic::begin_reset(control::ResetCause cause) {
  on_reset(true);
  if (processor) {
    processor->begin_reset(cause);
  }
  engine.reset();
  offloads_.reset();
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
         (!processor || processor->is_quiet()) && offloads_.is_quiet();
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

void Nic::inject(const link::Fault& fault) {
  using enum link::Fault::Action;
  const sim::Time at = std::max(fault.from, sim::kInstant);
  if (!processor &&
      (fault.action == lose_interrupt || fault.action == ecc || fault.reset_cause == control::ResetCause::watchdog)) {
    throw sim::InputError("that NIC runs no firmware; add --firmware shipped");
  }
  if (fault.action == no_align) {
    // It acts from power-on, and of several the longest counts.
    jammed_for_resets_ = std::max(jammed_for_resets_, fault.count.value_or(~std::uint64_t{0}));
    mac.rx.jam(jammed_for_resets_);
    fault.firings.record();
  } else if (fault.action == lose_interrupt) {
    processor->lose_interrupt(fault.source, fault.number, fault.firings);
  } else if (fault.action == ecc) {
    timed_faults_.post(at, processor->prepare_ecc_error(fault.place, {fault.bits, fault.firings}));
  } else {
    timed_faults_.post(at, [this, fault] {
      fault.firings.record();
      control.reset(fault.reset_cause);
    });
  }
}

void Nic::strike() {
  while (scope_.now() <= halted_at_ && timed_faults_.ready()) {
    timed_faults_.pop()();
  }
}

void Nic::halt() {
  halted_at_ = scope_.now();
  if (processor) {
    processor->halt();
  }
}

}  // namespace nicsim::nic
