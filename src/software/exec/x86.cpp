#include "software/exec/x86.h"

#include <Zydis/Zydis.h>

#include <boost/endian/conversion.hpp>
#include <utility>

namespace nicsim::exec {
namespace {

using guest::Registers;
using Operand = ZydisDecodedOperand;
using enum Registers::Name;

constexpr std::uint64_t mask_of(unsigned bits) { return bits >= 64 ? ~0ULL : (1ULL << bits) - 1; }

std::int64_t with_sign(std::uint64_t value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

class Instruction {
 public:
  Instruction(X86State& state, Snapshot& memory) : state_(state), memory_(memory) {}

  bool run() {
    if (!decode()) {
      return false;
    }
    state_.registers.rip += code_.length;
    state_.has_reached_system_call = code_.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
    return (branch() || move() || calculate() || exchange()) && !has_failed_;
  }

  bool pop_return_address() {
    jump(pop());
    return !has_failed_;
  }

 private:
  bool decode() {
    static const ZydisDecoder decoder = [] {
      ZydisDecoder made{};
      ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
      return made;
    }();
    std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
    for (std::size_t done_B = 0, piece_B = 1; done_B < bytes.size() && piece_B > 0; done_B += piece_B) {
      const proto::ConstBytes rest = memory_.from(state_.registers.rip + done_B);
      piece_B = std::min(rest.size(), bytes.size() - done_B);
      std::ranges::copy(rest.first(piece_B), std::span(bytes).subspan(done_B).begin());
    }
    ZydisDecoderContext context;
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, bytes.data(), bytes.size(), &code_)) &&
           code_.address_width == 64 &&
           ZYAN_SUCCESS(
               ZydisDecoderDecodeOperands(&decoder, &context, &code_, operands_.data(), code_.operand_count_visible));
  }

  std::uint64_t get(unsigned place) {
    drifts_ = drifts_ || ((state_.drifting >> place) & 1U) != 0;
    return place == X86State::kFlagsPlace ? state_.registers.flags : state_.registers.general.at(place);
  }

  void set(unsigned place, std::uint64_t value) {
    state_.drifting = (state_.drifting & ~(1U << place)) | (drifts_ ? 1U << place : 0);
    (place == X86State::kFlagsPlace ? state_.registers.flags : state_.registers.general.at(place)) = value;
  }

  unsigned place_of(ZydisRegister name) {
    const auto place =
        static_cast<unsigned>(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX);
    has_failed_ = has_failed_ || place > r15;
    return place > r15 ? 0 : place;
  }

  static unsigned shift_of(ZydisRegister name) {
    return name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
  }

  /// Calls `visit(word, its bits, how far they are shifted in it, how far in the value)` for each word of an access.
  template <class Visitor>
  void for_each_word(std::uint64_t address, unsigned bits, const Visitor& visit) {
    has_failed_ = has_failed_ || bits > 64;
    sim::for_each_piece(address, std::min(bits, 64U) / 8, 8, [&](unsigned done_B, unsigned piece_B) {
      const std::uint64_t offset_B = (address + done_B) % 8;
      const auto [found, is_new] = state_.words.try_emplace(address + done_B - offset_B);
      if (is_new) {
        const std::optional value = memory_.word(found->first);
        has_failed_ = has_failed_ || !value;
        found->second.value = found->second.original = value.value_or(0);
      }
      const std::uint64_t mask = mask_of(8 * piece_B) << (8 * offset_B);
      found->second.used |= mask;
      visit(found->second, mask, 8 * offset_B, 8 * done_B);
    });
  }

  std::uint64_t load(std::uint64_t address, unsigned bits) {
    std::uint64_t value = 0;
    for_each_word(address, bits,
                  [&](X86State::Word& word, std::uint64_t mask, std::uint64_t in_word, unsigned in_value) {
                    value |= (word.value & mask) >> in_word << in_value;
                    drifts_ = drifts_ || (word.drifting & mask) != 0;
                  });
    return value;
  }

  void store(std::uint64_t address, unsigned bits, std::uint64_t value) {
    for_each_word(address, bits,
                  [&](X86State::Word& word, std::uint64_t mask, std::uint64_t in_word, unsigned in_value) {
                    word.value = (word.value & ~mask) | ((value >> in_value << in_word) & mask);
                    word.drifting = drifts_ ? word.drifting | mask : word.drifting & ~mask;
                    if ((code_.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 || code_.mnemonic == ZYDIS_MNEMONIC_XCHG) {
                      word.atomic |= mask;
                      word.least_atomic_value = std::min(word.least_atomic_value, word.value & mask);
                    } else {
                      word.plain |= mask;
                      word.plain_value = (word.plain_value & ~mask) | (word.value & mask);
                    }
                  });
  }

  std::uint64_t sum_of(const Operand& operand) {
    const auto& parts = operand.mem;
    const std::uint64_t base = parts.base == ZYDIS_REGISTER_RIP    ? state_.registers.rip
                               : parts.base == ZYDIS_REGISTER_NONE ? 0
                                                                   : get(place_of(parts.base));
    const std::uint64_t index = parts.index == ZYDIS_REGISTER_NONE ? 0 : get(place_of(parts.index));
    return base + (index * parts.scale) + static_cast<std::uint64_t>(parts.disp.value);
  }

  std::uint64_t address_of(const Operand& operand) {
    const bool drifted = std::exchange(drifts_, false);
    const std::uint64_t sum = sum_of(operand);
    has_failed_ = has_failed_ || std::exchange(drifts_, drifted) || operand.mem.segment == ZYDIS_REGISTER_GS;
    return sum + (operand.mem.segment == ZYDIS_REGISTER_FS ? state_.registers.fs_base : 0);
  }

  std::uint64_t read(std::size_t index) {
    const Operand& operand = operands_.at(index);
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      return (get(place_of(operand.reg.value)) >> shift_of(operand.reg.value)) & mask_of(operand.size);
    }
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      return load(address_of(operand), operand.size);
    }
    return operand.imm.is_relative != 0 ? state_.registers.rip + operand.imm.value.u
                                        : operand.imm.value.u & mask_of(code_.operand_width);
  }

  void write_register(unsigned place, unsigned bits, std::uint64_t value, unsigned shift = 0) {
    const std::uint64_t kept = bits >= 32 ? 0 : get(place) & ~(mask_of(bits) << shift);
    set(place, kept | (value & mask_of(bits)) << shift);
  }

  void write(std::size_t index, std::uint64_t value) {
    if (const Operand& operand = operands_.at(index); operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      write_register(place_of(operand.reg.value), operand.size, value, shift_of(operand.reg.value));
    } else {
      store(address_of(operand), operand.size, value);
    }
  }

  void push(std::uint64_t value) {
    has_failed_ = has_failed_ || (state_.drifting & 1U << rsp) != 0;
    store(state_.registers.general[rsp] -= 8, 64, value);
  }

  std::uint64_t pop() {
    has_failed_ = has_failed_ || (state_.drifting & 1U << rsp) != 0;
    return load((state_.registers.general[rsp] += 8) - 8, 64);
  }

  void jump(std::uint64_t target) {
    has_failed_ = has_failed_ || drifts_;
    state_.registers.rip = target;
  }

  /// The low four bits of the opcode name the condition.
  bool condition() {
    const std::uint64_t flags = get(X86State::kFlagsPlace);
    const auto has = [&](std::uint64_t flag) { return (flags & flag) != 0; };
    const bool is_less = has(kSign) != has(kOverflow);
    constexpr unsigned kParity = 5;
    const unsigned kind = (code_.opcode % 16U) / 2;
    has_failed_ = has_failed_ || kind == kParity;
    const std::array holds = {has(kOverflow), has(kCarry), has(kZero), has(kCarry | kZero),
                              has(kSign),     false,       is_less,    is_less || has(kZero)};
    return holds.at(kind) != (code_.opcode % 2 != 0);
  }

  [[nodiscard]] unsigned width() const { return operands_[0].size; }
  [[nodiscard]] bool is_negative(std::uint64_t value) const { return with_sign(value, width()) < 0; }

  std::uint64_t with_flags(std::uint64_t result, bool carries = false, bool overflows = false) {
    result &= mask_of(width());
    set(X86State::kFlagsPlace, (carries ? kCarry : 0) | (result == 0 ? kZero : 0) | (is_negative(result) ? kSign : 0) |
                                   (overflows ? kOverflow : 0));
    return result;
  }

  std::uint64_t add(std::uint64_t a, std::uint64_t b) {
    return with_flags(a + b, ((a + b) & mask_of(width())) < a, is_negative(~(a ^ b) & (a ^ (a + b))));
  }

  std::uint64_t subtract(std::uint64_t a, std::uint64_t b) {
    return with_flags(a - b, a < b, is_negative((a ^ b) & (a ^ (a - b))));
  }

  bool branch() {
    const ZydisInstructionCategory category = code_.meta.category;
    if (category == ZYDIS_CATEGORY_COND_BR && code_.opcode < 0x90) {
      jump(condition() ? read(0) : state_.registers.rip);
    } else if (code_.mnemonic == ZYDIS_MNEMONIC_JMP) {
      jump(read(0));
    } else if (code_.mnemonic == ZYDIS_MNEMONIC_CALL) {
      const std::uint64_t target = read(0);
      push(state_.registers.rip);
      jump(target);
    } else if (code_.mnemonic == ZYDIS_MNEMONIC_RET && code_.operand_count_visible == 0) {
      jump(pop());
    } else if (category == ZYDIS_CATEGORY_SETCC) {
      write(0, condition() ? 1 : 0);
    } else if (category == ZYDIS_CATEGORY_CMOV) {
      const std::array choices = {read(0), read(1)};
      write(0, choices.at(condition() ? 1 : 0));
    } else {
      return category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
             category == ZYDIS_CATEGORY_PREFETCH;
    }
    return true;
  }

  bool move() {
    switch (code_.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_MOVZX:
        return write(0, read(1)), true;
      case ZYDIS_MNEMONIC_MOVSX:
      case ZYDIS_MNEMONIC_MOVSXD:
        return write(0, static_cast<std::uint64_t>(with_sign(read(1), operands_[1].size))), true;
      case ZYDIS_MNEMONIC_CDQE:
        return set(rax, static_cast<std::uint64_t>(with_sign(get(rax), 32))), true;
      case ZYDIS_MNEMONIC_CDQ:
      case ZYDIS_MNEMONIC_CQO:
        return write_register(rdx, code_.operand_width, with_sign(get(rax), code_.operand_width) < 0 ? ~0ULL : 0), true;
      case ZYDIS_MNEMONIC_LEA:
        return write(0, sum_of(operands_[1])), true;
      case ZYDIS_MNEMONIC_BSWAP:
        return write(0, boost::endian::endian_reverse(read(0)) >> (64 - width())), true;
      case ZYDIS_MNEMONIC_PUSH:
        return push(read(0)), code_.operand_width == 64;
      case ZYDIS_MNEMONIC_POP:
        return write(0, pop()), code_.operand_width == 64;
      case ZYDIS_MNEMONIC_LEAVE:
        return set(rsp, get(rbp)), set(rbp, pop()), true;
      case ZYDIS_MNEMONIC_PAUSE:
      case ZYDIS_MNEMONIC_ENDBR64:
      case ZYDIS_MNEMONIC_CLFLUSH:
      case ZYDIS_MNEMONIC_LFENCE:
      case ZYDIS_MNEMONIC_MFENCE:
      case ZYDIS_MNEMONIC_SFENCE:
        return true;
      default:
        return false;
    }
  }

  bool calculate() {
    switch (code_.mnemonic) {
      case ZYDIS_MNEMONIC_ADD:
        return write(0, add(read(0), read(1))), true;
      case ZYDIS_MNEMONIC_SUB:
        return write(0, subtract(read(0), read(1))), true;
      case ZYDIS_MNEMONIC_CMP:
        return subtract(read(0), read(1)), true;
      case ZYDIS_MNEMONIC_NEG:
        return write(0, subtract(0, read(0))), true;
      case ZYDIS_MNEMONIC_INC:
      case ZYDIS_MNEMONIC_DEC:
        return count(), true;
      case ZYDIS_MNEMONIC_AND:
        return write(0, with_flags(read(0) & read(1))), true;
      case ZYDIS_MNEMONIC_TEST:
        return with_flags(read(0) & read(1)), true;
      case ZYDIS_MNEMONIC_OR:
        return write(0, with_flags(read(0) | read(1))), true;
      case ZYDIS_MNEMONIC_XOR:
        return write(0, with_flags(has_one_register_twice() ? 0 : read(0) ^ read(1))), true;
      case ZYDIS_MNEMONIC_NOT:
        return write(0, ~read(0)), true;
      case ZYDIS_MNEMONIC_SHL:
      case ZYDIS_MNEMONIC_SHR:
      case ZYDIS_MNEMONIC_SAR:
        return shift(), true;
      case ZYDIS_MNEMONIC_IMUL:
        return multiply();
      case ZYDIS_MNEMONIC_DIV:
      case ZYDIS_MNEMONIC_IDIV:
        return divide();
      default:
        return false;
    }
  }

  bool exchange() {
    if (code_.mnemonic == ZYDIS_MNEMONIC_XCHG || code_.mnemonic == ZYDIS_MNEMONIC_XADD) {
      const std::array values = {read(0), read(1)};
      write(0, code_.mnemonic == ZYDIS_MNEMONIC_XADD ? add(values[0], values[1]) : values[1]);
      write(1, values[0]);
    } else if (code_.mnemonic == ZYDIS_MNEMONIC_CMPXCHG) {
      const std::array values = {read(0), read(1)};
      if (subtract(get(rax) & mask_of(width()), values[0]) == 0) {
        write(0, values[1]);
      } else {
        write_register(rax, width(), values[0]);
      }
      return !drifts_;
    } else {
      return false;
    }
    return true;
  }

  [[nodiscard]] bool has_one_register_twice() const {
    return operands_[0].type == ZYDIS_OPERAND_TYPE_REGISTER && operands_[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands_[0].reg.value == operands_[1].reg.value;
  }

  /// INC and DEC leave the carry as it was, and only the flags depend on that.
  void count() {
    const std::uint64_t carry = get(X86State::kFlagsPlace) & kCarry;
    const bool carry_drifts = std::exchange(drifts_, false);
    write(0, code_.mnemonic == ZYDIS_MNEMONIC_INC ? add(read(0), 1) : subtract(read(0), 1));
    drifts_ = drifts_ || carry_drifts;
    set(X86State::kFlagsPlace, (state_.registers.flags & ~kCarry) | carry);
  }

  void shift() {
    const std::uint64_t value = read(0);
    const auto by = static_cast<unsigned>(read(1) & (width() == 64 ? 63 : 31));
    has_failed_ = has_failed_ || by >= width();
    if (by == 0 || has_failed_) {
      set(X86State::kFlagsPlace, get(X86State::kFlagsPlace));
      write(0, value);
    } else if (code_.mnemonic == ZYDIS_MNEMONIC_SHL) {
      const bool carries = is_negative(value << (by - 1));
      write(0, with_flags(value << by, carries, carries != is_negative(value << by)));
    } else {
      const bool keeps_sign = code_.mnemonic == ZYDIS_MNEMONIC_SAR;
      write(0, with_flags(keeps_sign ? static_cast<std::uint64_t>(with_sign(value, width()) >> by) : value >> by,
                          ((value >> (by - 1)) & 1U) != 0, !keeps_sign && is_negative(value)));
    }
  }

  bool multiply() {
    const std::size_t count = code_.operand_count_visible;
    if (count > 1) {
      std::int64_t product = 0;
      const bool overflows =
          __builtin_mul_overflow(with_sign(read(count - 2), width()), with_sign(read(count - 1), width()), &product) ||
          with_sign(static_cast<std::uint64_t>(product), width()) != product;
      write(0, with_flags(static_cast<std::uint64_t>(product), overflows, overflows));
    }
    return count > 1;
  }

  bool divide() {
    const std::uint64_t divisor = read(0);
    const std::uint64_t dividend = get(rax) & mask_of(width());
    if ((code_.mnemonic == ZYDIS_MNEMONIC_IDIV && is_negative(divisor | dividend)) || divisor == 0 || width() < 32 ||
        (get(rdx) & mask_of(width())) != 0) {
      return false;
    }
    set(rax, dividend / divisor);
    set(rdx, dividend % divisor);
    return true;
  }

  X86State& state_;
  Snapshot& memory_;
  ZydisDecodedInstruction code_{};
  std::array<Operand, ZYDIS_MAX_OPERAND_COUNT_VISIBLE> operands_{};
  /// Whether the instruction has read a value that drifts.
  bool drifts_ = false;
  bool has_failed_ = false;
};

}  // namespace

bool step(X86State& state, Snapshot& memory) { return Instruction(state, memory).run(); }

bool leave_function(X86State& state, Snapshot& memory) { return Instruction(state, memory).pop_return_address(); }

}  // namespace nicsim::exec
