#pragma once

#include <string>
#include <vector>

#include "proto/riscv/image.h"
#include "report/results.h"

namespace nicsim::firmware {

/// An untimed observer that follows calls and returns, and gives each cycle to a function.
class Profiler {
 public:
  explicit Profiler(const riscv::Image& image);

  /// Counts cycles for the instruction at `pc`, or with no instructions for a trap there.
  void count(std::uint32_t pc, std::uint64_t instructions, sim::Cycles cycles) {
    current_ = functions_[current_].range.contains(pc) ? current_ : index_of(pc);
    report::Profile::Function& counts = functions_[current_].counts;
    counts.instructions += instructions;
    counts.own_cycles += static_cast<std::uint64_t>(cycles.count);
    cycles_ += static_cast<std::uint64_t>(cycles.count);
  }

  // Call each of these after the `count` of its instruction.
  void on_call(std::uint32_t target) { enter(index_of(target), false); }
  /// A jump to the start of another function is a call that returns with its caller.
  void on_jump(std::uint32_t target);
  void on_return();
  /// The processor starts afresh.
  void on_reset(std::uint32_t entry) {
    leave_all();
    on_call(entry);
  }

  [[nodiscard]] const std::string& name_at(std::uint32_t pc) const { return functions_[index_of(pc)].counts.name; }
  /// The function at `pc` and its callers, as in `poll (pc 0x80000124, from main)`.
  [[nodiscard]] std::string describe(std::uint32_t pc) const;

  [[nodiscard]] std::uint64_t cycles() const { return cycles_; }
  [[nodiscard]] std::vector<report::Profile::Function> functions() const;

 private:
  struct Function {
    sim::AddressRange range;
    report::Profile::Function counts;
    /// How many times the function is on the stack.
    unsigned depth = 0;
  };

  struct Frame {
    std::size_t function = 0;
    std::uint64_t entered_cycles = 0;
    bool is_tail_call = false;
  };

  [[nodiscard]] std::size_t index_of(std::uint32_t pc) const;
  void enter(std::size_t function, bool is_tail_call);
  void leave();
  void leave_all();

  /// The functions in order of address. The first stands for all code that has no name.
  std::vector<Function> functions_;
  std::vector<Frame> stack_;
  std::uint64_t unrecorded_calls_ = 0;
  std::size_t current_ = 0;
  std::uint64_t cycles_ = 0;
};

}  // namespace nicsim::firmware
