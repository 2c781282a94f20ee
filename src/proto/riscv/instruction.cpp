#include "proto/riscv/instruction.h"

#include <array>

namespace nicsim::riscv {
namespace {

// The encodings are those of the RISC-V unprivileged and privileged specifications.

constexpr unsigned kLink = 1, kStack = 2;
constexpr unsigned kWord = 2;

struct Bits {
  std::uint32_t all;

  /// Bits `high` to `low`, moved to begin at bit `to`.
  [[nodiscard]] constexpr std::uint32_t operator()(unsigned high, unsigned low, unsigned to = 0) const {
    return (all >> low & ((1U << (high - low + 1)) - 1)) << to;
  }
  /// Copies of bit `bit`, from bit `to` up.
  [[nodiscard]] constexpr std::uint32_t sign(unsigned bit, unsigned to) const { return (0U - (all >> bit & 1U)) << to; }
};

constexpr Instruction make(Op op, unsigned rd, unsigned rs1, unsigned rs2, std::uint32_t immediate = 0,
                           unsigned variant = 0) {
  const auto narrow = [](unsigned field) { return static_cast<std::uint8_t>(field); };
  return {op, narrow(rd), narrow(rs1), narrow(rs2), narrow(variant), 4, immediate};
}

constexpr Instruction only_if(bool is_legal, const Instruction& instruction) {
  return is_legal ? instruction : Instruction{};
}

Op arithmetic(unsigned funct7, unsigned funct3) {
  if (funct7 <= 1) {
    return static_cast<Op>(static_cast<unsigned>(Op::add) + (8 * funct7) + funct3);
  }
  return funct7 != 0x20 ? Op::illegal : funct3 == 0 ? Op::sub : funct3 == 5 ? Op::sra : Op::illegal;
}

Instruction decode_system(Bits b) {
  if (const unsigned funct3 = b(14, 12); funct3 % 4 != 0) {
    return funct3 < 4 ? make(Op::csr, b(11, 7), b(19, 15), 0, b(31, 20), funct3)
                      : make(Op::csr, b(11, 7), 0, 0, b(31, 20) | b(19, 15, 12), funct3);
  }
  switch (b.all) {
    case 0x0000'0073:
      return {Op::ecall};
    case 0x0010'0073:
      return {Op::ebreak};
    case 0x3020'0073:
      return {Op::mret};
    case 0x1050'0073:
      return {Op::wfi};
    default:
      return {};
  }
}

Instruction decode_full(Bits b) {
  const unsigned rd = b(11, 7);
  const unsigned rs1 = b(19, 15);
  const unsigned rs2 = b(24, 20);
  const unsigned funct3 = b(14, 12);
  const std::uint32_t immediate = b.sign(31, 12) | b(31, 20);
  switch (b(6, 0)) {
    case 0x37:
      return make(Op::add, rd, 0, 0, b(31, 12, 12));
    case 0x17:
      return make(Op::auipc, rd, 0, 0, b(31, 12, 12));
    case 0x6F:
      return make(Op::jal, rd, 0, 0, b.sign(31, 20) | b(19, 12, 12) | b(20, 20, 11) | b(30, 21, 1));
    case 0x67:
      return only_if(funct3 == 0, make(Op::jalr, rd, rs1, 0, immediate));
    case 0x63:
      return only_if(funct3 / 2 != 1,
                     make(Op::branch, 0, rs1, rs2, b.sign(31, 12) | b(7, 7, 11) | b(30, 25, 5) | b(11, 8, 1), funct3));
    case 0x03:
      return only_if(funct3 != 3 && funct3 < 6, make(Op::load, rd, rs1, 0, immediate, funct3));
    case 0x23:
      return only_if(funct3 < 3, make(Op::store, 0, rs1, rs2, b.sign(31, 12) | b(31, 25, 5) | rd, funct3));
    case 0x13:
      return funct3 % 4 != 1 ? make(arithmetic(0, funct3), rd, rs1, 0, immediate)
                             : only_if(b(31, 25) != 1, make(arithmetic(b(31, 25), funct3), rd, rs1, 0, rs2));
    case 0x33:
      return make(arithmetic(b(31, 25), funct3), rd, rs1, rs2);
    case 0x0F:
      return only_if(funct3 <= 1, {Op::fence});
    case 0x73:
      return decode_system(b);
    case 0x0B:
      return only_if(b(31, 20) == 0, make(Op::custom, rd, rs1, 0, 0, funct3));
    default:
      return {};
  }
}

Instruction decode_compressed_arithmetic(Bits b) {
  const unsigned rd = 8 + b(9, 7);
  constexpr std::array kOps = {Op::sub, Op::bit_xor, Op::bit_or, Op::bit_and};
  switch (b(11, 10)) {
    case 2:
      return make(Op::bit_and, rd, rd, 0, b.sign(12, 5) | b(6, 2));
    case 3:
      return only_if(b(12, 12) == 0, make(kOps.at(b(6, 5)), rd, rd, 8 + b(4, 2)));
    default:
      return only_if(b(12, 12) == 0, make(b(10, 10) == 0 ? Op::srl : Op::sra, rd, rd, 0, b(6, 2)));
  }
}

Instruction decode_compressed_register(Bits b) {
  const unsigned rd = b(11, 7);
  const bool is_second = b(12, 12) == 1;
  if (b(6, 2) != 0) {
    return make(Op::add, rd, is_second ? rd : 0, b(6, 2));
  }
  return rd != 0 ? make(Op::jalr, is_second ? kLink : 0, rd, 0) : only_if(is_second, {Op::ebreak});
}

Instruction decode_compressed(Bits b) {
  const unsigned rd = b(11, 7);
  const unsigned upper = 8 + b(9, 7);
  const unsigned lower = 8 + b(4, 2);
  const std::uint32_t small = b.sign(12, 5) | b(6, 2);
  const std::uint32_t word_offset = b(5, 5, 6) | b(12, 10, 3) | b(6, 6, 2);
  // In octal: the quadrant, then funct3.
  switch (b(1, 0, 3) | b(15, 13)) {
    case 000:
      return only_if(b(12, 5) != 0,
                     make(Op::add, lower, kStack, 0, b(10, 7, 6) | b(12, 11, 4) | b(5, 5, 3) | b(6, 6, 2)));
    case 002:
      return make(Op::load, lower, upper, 0, word_offset, kWord);
    case 006:
      return make(Op::store, 0, upper, lower, word_offset, kWord);
    case 010:
      return make(Op::add, rd, rd, 0, small);
    case 011:
    case 015:
      return make(Op::jal, b(15, 15) == 0 ? kLink : 0, 0, 0,
                  b.sign(12, 11) | b(8, 8, 10) | b(10, 9, 8) | b(6, 6, 7) | b(7, 7, 6) | b(2, 2, 5) | b(11, 11, 4) |
                      b(5, 3, 1));
    case 012:
      return make(Op::add, rd, 0, 0, small);
    case 013:
      return only_if(small != 0, rd == kStack ? make(Op::add, rd, rd, 0,
                                                     b.sign(12, 9) | b(4, 3, 7) | b(5, 5, 6) | b(2, 2, 5) | b(6, 6, 4))
                                              : make(Op::add, rd, 0, 0, small << 12U));
    case 014:
      return decode_compressed_arithmetic(b);
    case 016:
    case 017:
      return make(Op::branch, 0, upper, 0, b.sign(12, 8) | b(6, 5, 6) | b(2, 2, 5) | b(11, 10, 3) | b(4, 3, 1),
                  b(13, 13));
    case 020:
      return only_if(b(12, 12) == 0, make(Op::sll, rd, rd, 0, b(6, 2)));
    case 022:
      return only_if(rd != 0, make(Op::load, rd, kStack, 0, b(3, 2, 6) | b(12, 12, 5) | b(6, 4, 2), kWord));
    case 024:
      return decode_compressed_register(b);
    case 026:
      return make(Op::store, 0, kStack, b(6, 2), b(8, 7, 6) | b(12, 9, 2), kWord);
    default:
      return {};
  }
}

}  // namespace

Instruction decode(std::uint32_t bits) {
  Instruction instruction = length_of(bits) == 4 ? decode_full({bits}) : decode_compressed({bits});
  instruction.length_B = static_cast<std::uint8_t>(length_of(bits));
  return instruction;
}

}  // namespace nicsim::riscv
