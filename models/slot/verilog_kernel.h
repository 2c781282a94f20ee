#pragma once

#include <stdexcept>

#include "models/slot/kernel.h"

namespace nicsim::slot {

/// A stream kernel in Verilog, as Verilator has compiled it. docs/guides/kernels.md has its ports. It is clocked only
/// while it takes a beat, holds one, or is not ready.
template <class Context, class Module>
class VerilogKernel final : public Kernel {
 public:
  VerilogKernel() {
    module_.rst = 1;
    tick();
    module_.rst = 0;
  }

  [[nodiscard]] Traits traits() const override { return {module_.latency, 1, true, true}; }

  bool step(Ports& ports) override {
    // Its output cannot stall, so a beat goes in only when there is room for it to come out.
    const bool takes = module_.in_ready != 0 && (is_in_call_ || ports.calls.ready()) && ports.input.ready() &&
                       ports.output.has_room(beats_inside_ + 1);
    if (!takes && beats_inside_ == 0 && module_.in_ready != 0) {
      return false;
    }
    module_.in_valid = takes;
    if (takes) {
      put(ports);
    }
    tick();
    if (module_.out_valid != 0) {
      get(ports);
    }
    return true;
  }

 private:
  struct OneThread : Context {
    OneThread() { this->threads(1); }
  };

  void put(Ports& ports) {
    module_.in_first = !is_in_call_;
    if (!is_in_call_) {
      std::memcpy(module_.arguments.data(), ports.calls.read().arguments.data(), sizeof(Arguments));
    }
    const Beat beat = ports.input.read();
    std::memcpy(module_.in_data.data(), beat.bytes.data(), kBeat_B);
    module_.in_size = static_cast<std::uint8_t>(beat.size_B);
    module_.in_last = beat.is_last;
    is_in_call_ = !beat.is_last;
    ++beats_inside_;
  }

  void get(Ports& ports) {
    if (beats_inside_-- == 0) {
      throw std::runtime_error("the module gave more beats than it had taken");
    }
    Beat beat{.size_B = module_.out_size, .is_last = module_.out_last != 0};
    std::memcpy(beat.bytes.data(), module_.out_data.data(), kBeat_B);
    ports.output.write(beat);
    if (beat.is_last) {
      ports.returns.write({Status::ok, module_.result});
    }
  }

  void tick() {
    module_.clk = 0;
    module_.eval();
    module_.clk = 1;
    module_.eval();
  }

  // A module that has narrower ports would be overrun.
  static_assert(sizeof(Module::in_data) == kBeat_B && sizeof(Module::out_data) == kBeat_B &&
                    sizeof(Module::arguments) == sizeof(Arguments),
                "in_data, out_data and arguments must have 512 bits");

  OneThread context_;
  Module module_{&context_};
  std::uint32_t beats_inside_ = 0;
  bool is_in_call_ = false;
};

}  // namespace nicsim::slot
