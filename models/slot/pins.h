#pragma once

#include <fmt/format.h>

#include <string_view>

#include "models/slot/fifo.h"
#include "models/slot/kernel.h"

// A kernel's ends of the FIFOs, which hold it to what hardware can do in a cycle.

namespace nicsim::slot {

/// What the pins of one slot share.
struct Stepping {
  sim::Process& process;
  const std::string& slot_name;
  /// The number of the present step, from 1.
  std::uint64_t step = 0;
  bool has_used_port = false;
  sim::Cycles latency{1};

  /// Throws a RunError for a use that hardware could not make.
  void use(std::string_view port, std::uint64_t& used_in_step, bool is_ready) {
    if (const bool is_again = std::exchange(used_in_step, step) == step; is_again || !is_ready) {
      refuse(port, is_again ? "twice in one step" : "when it was not ready; ask ready() first");
    }
    has_used_port = true;
  }
  [[noreturn]] void refuse(std::string_view port, std::string_view problem) const {
    throw sim::RunError(fmt::format("{}: the kernel used '{}' {}", slot_name, port, problem));
  }
};

template <class T>
class InputPin final : public Input<T> {
 public:
  InputPin(std::string_view name, Stepping& stepping, Fifo<T>& fifo, std::function<void(const T&)> on_read = {})
      : name_(name), stepping_(stepping), fifo_(fifo), on_read_(std::move(on_read)) {}

  bool ready() override { return used_in_step_ != stepping_.step && fifo_.ready(stepping_.process); }
  const T& peek() override {
    if (!ready()) {
      stepping_.refuse(name_, "when it was not ready; ask ready() first");
    }
    return fifo_.front();
  }
  T read() override {
    stepping_.use(name_, used_in_step_, ready());
    if (on_read_) {
      on_read_(fifo_.front());
    }
    return fifo_.read(stepping_.process.now());
  }

 private:
  std::string_view name_;
  Stepping& stepping_;
  Fifo<T>& fifo_;
  std::function<void(const T&)> on_read_;
  std::uint64_t used_in_step_ = 0;
};

template <class T>
class OutputPin final : public Output<T> {
 public:
  OutputPin(std::string_view name, Stepping& stepping, Fifo<T>& fifo) : name_(name), stepping_(stepping), fifo_(fifo) {}

  bool has_room(std::uint32_t count) override {
    return used_in_step_ != stepping_.step && fifo_.has_room(stepping_.process, count);
  }
  void write(const T& item) override {
    stepping_.use(name_, used_in_step_, has_room(1));
    if constexpr (std::is_same_v<T, Beat>) {
      if (item.size_B > kBeat_B) {
        stepping_.refuse(name_, fmt::format("for a beat of {} B; the most is {}", item.size_B, kBeat_B));
      }
    }
    fifo_.write(stepping_.process.now(), item, stepping_.latency);
  }

 private:
  std::string_view name_;
  Stepping& stepping_;
  Fifo<T>& fifo_;
  std::uint64_t used_in_step_ = 0;
};

}  // namespace nicsim::slot
