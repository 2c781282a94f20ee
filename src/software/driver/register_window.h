#pragma once

#include "sim/register_spec.h"
#include "software/cpu.h"

namespace nicsim::software {

/// One block's registers as a driver reaches them.
class RegisterWindow {
 public:
  RegisterWindow(Cpu& cpu, sim::BusAddress base) : cpu_(&cpu), base_(base) {}

  void write(const sim::RegisterSpec& spec, std::uint64_t value, bool is_traced = false) const {
    cpu_->write_register(base_ + spec.offset, value, spec.size_B, is_traced);
  }
  [[nodiscard]] std::uint64_t read(const sim::RegisterSpec& spec) const {
    return cpu_->read_register(base_ + spec.offset, spec.size_B);
  }

 private:
  Cpu* cpu_;
  sim::BusAddress base_;
};

}  // namespace nicsim::software
