#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "proto/riscv/instruction.h"

namespace nicsim::riscv {

enum class Exception : std::uint8_t {
  fetch_fault = 1,
  illegal_instruction = 2,
  breakpoint = 3,
  misaligned_load = 4,
  load_fault = 5,
  misaligned_store = 6,
  store_fault = 7,
  environment_call = 11,
};

/// The bit of mcause that tells an interrupt from an exception.
inline constexpr std::uint32_t kIsInterrupt = 1U << 31U;

/// The state of an RV32IMC processor that has only machine mode. It knows neither time nor memory.
struct Hart {
  std::array<std::uint32_t, 32> x{};
  std::uint32_t pc = 0;
  std::uint32_t mstatus = 0, mie = 0, mip = 0, mtvec = 0, mscratch = 0, mepc = 0, mcause = 0, mtval = 0;
  /// Whoever times the hart keeps this up to date. It counts cycles.
  std::uint64_t time = 0;
  std::uint64_t cycle_offset = 0;
  std::uint64_t retired = 0;

  /// Carries out any instruction but a load, a store, `wfi` or a custom one, or gives its exception.
  std::optional<Exception> execute(const Instruction& instruction);

  [[nodiscard]] bool takes(const Instruction& branch) const;
  [[nodiscard]] std::uint32_t address_of(const Instruction& access) const { return x[access.rs1] + access.immediate; }
  /// Ends a load, a store, `wfi` or a custom instruction, with the value for its rd. A load's value is extended.
  void finish(const Instruction& instruction, std::uint32_t value);

  /// The cause of the interrupt that must be taken now, if any.
  [[nodiscard]] std::optional<std::uint32_t> due_interrupt() const;
  [[nodiscard]] std::uint32_t handler_of(std::uint32_t cause) const;
  void trap(std::uint32_t cause, std::uint32_t value);

  /// Returns nothing if there is no such CSR.
  [[nodiscard]] std::optional<std::uint32_t> read_csr(unsigned number) const;
  /// Returns false if the CSR is read-only.
  bool write_csr(unsigned number, std::uint32_t value);

 private:
  bool access_csr(const Instruction& instruction);
  void retire(unsigned rd, std::uint32_t value, std::uint32_t next_pc);
};

/// A trap's mcause and mtval, in words.
std::string describe_trap(std::uint32_t cause, std::uint32_t value);

}  // namespace nicsim::riscv
