#include "workloads/term.h"

#include <algorithm>

#include "sim/error.h"

namespace nicsim::workloads {

bool Term::is_over(sim::Time now) const {
  // Its traffic keeps the simulation going, so nothing else would notice that another workload is stuck.
  if (awaits_others_ && end_ == sim::kNever && now - start_ > std::chrono::seconds(1)) {
    throw sim::RunError(
        "a workload with until_others_end waits for one simulated second, and the others took longer; shorten them, or "
        "give it --duration in place of that key");
  }
  return now >= end_;
}

void Term::sleep_to_end(software::Cpu& cpu) const {
  while (!is_over(cpu.now())) {
    cpu.sleep(end_ != sim::kNever ? end_ - cpu.now() : sim::Time(std::chrono::microseconds(1)));
  }
}

void Term::bind_to(sim::Levers& levers) const {
  if (is_set()) {
    levers.bind(sim::Lever::messages, duration_ ? sim::raise("--duration") : sim::Remedies());
  }
}

void Term::start(sim::Time now) {
  start_ = now;
  if (duration_) {
    end_at(now + *duration_);
  }
}

void Term::end_at(sim::Time at) {
  end_ = at;
  if (alarm != nullptr) {
    alarm->wake_at(at);
  }
}

}  // namespace nicsim::workloads
