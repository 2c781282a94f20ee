#pragma once

#include <cstdint>

namespace nicsim::riscv {

/// The operations from `add` to `remu` are in the order of their funct3.
enum class Op : std::uint8_t {
  illegal,
  add,
  sll,
  slt,
  sltu,
  bit_xor,
  srl,
  bit_or,
  bit_and,
  mul,
  mulh,
  mulhsu,
  mulhu,
  div,
  divu,
  rem,
  remu,
  sub,
  sra,
  auipc,
  jal,
  jalr,
  branch,
  load,
  store,
  csr,
  fence,
  ecall,
  ebreak,
  mret,
  wfi,
  /// The opcode custom-0.
  custom,
};

/// An RV32IMC instruction. A compressed one is given as the instruction that it stands for, and `lui` as an `add`.
/// Registers that it does not use are x0.
struct Instruction {
  Op op = Op::illegal;
  std::uint8_t rd = 0, rs1 = 0, rs2 = 0;
  /// The funct3 of a branch, a load, a store, a CSR access or a custom instruction.
  std::uint8_t variant = 0;
  std::uint8_t length_B = 4;
  /// Arithmetic takes the sum of this and rs2. A CSR access has the CSR in [11:0], and its immediate above.
  std::uint32_t immediate = 0;

  [[nodiscard]] std::uint32_t access_B() const { return 1U << (variant % 4U); }
};

constexpr std::uint32_t length_of(std::uint32_t bits) { return bits % 4 == 3 ? 4 : 2; }

Instruction decode(std::uint32_t bits);

}  // namespace nicsim::riscv
