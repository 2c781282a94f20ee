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

  /// Asks `is_done`, which reads registers, ever less often. Returns false if it has not said yes in a second.
  template <class Condition>
  [[nodiscard]] bool await(const Condition& is_done) const {
    constexpr sim::Time kPatience = std::chrono::seconds(1);
    const sim::Time start = cpu_->now();
    while (!is_done()) {
      if (cpu_->now() - start > kPatience) {
        return false;
      }
      cpu_->sleep((cpu_->now() - start) / 8);
    }
    return true;
  }

 private:
  Cpu* cpu_;
  sim::BusAddress base_;
};

}  // namespace nicsim::software
