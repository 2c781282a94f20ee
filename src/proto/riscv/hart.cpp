#include "proto/riscv/hart.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

namespace nicsim::riscv {
namespace {

constexpr std::uint32_t kInterruptsOn = 1U << 3U;
constexpr std::uint32_t kWereOn = 1U << 7U;
constexpr std::uint32_t kWasMachineMode = 3U << 11U;
constexpr std::uint32_t kRv32Imc = 0x4000'1104;
constexpr std::uint32_t kLocalInterrupts = 0xFFFF'0000;
constexpr std::uint32_t kStandardInterrupts = 0x888;

enum Csr : std::uint16_t {
  kMisa = 0x301,
  kMstatusHigh = 0x310,
  kMcycle = 0xB00,
  kMinstret = 0xB02,
  kCycle = 0xC00,
  kTime = 0xC01,
  kInstret = 0xC02,
  kVendor = 0xF11,
  kArchitecture = 0xF12,
  kImplementation = 0xF13,
  kHartId = 0xF14,
  /// Added to a counter, it gives the upper half.
  kHigh = 0x80,
};

/// A CSR that is one word of the hart's state.
struct StoredCsr {
  unsigned number;
  std::uint32_t Hart::* word;
  std::uint32_t writable = ~0U, reads_as_one = 0;
};

constexpr auto kStoredCsrs = std::to_array<StoredCsr>({
    {0x344, &Hart::mip, kLocalInterrupts},
    {0x300, &Hart::mstatus, kInterruptsOn | kWereOn, kWasMachineMode},
    {0x304, &Hart::mie, kLocalInterrupts | kStandardInterrupts},
    {0x305, &Hart::mtvec, ~2U},
    {0x340, &Hart::mscratch},
    {0x341, &Hart::mepc, ~1U},
    {0x342, &Hart::mcause},
    {0x343, &Hart::mtval},
});

std::int64_t with_sign(std::uint32_t value) { return static_cast<std::int32_t>(value); }

std::uint64_t calculate(Op op, std::uint32_t a, std::uint32_t b) {
  const auto bits = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  switch (op) {
    case Op::add:
      return a + b;
    case Op::sub:
      return a - b;
    case Op::sll:
      return a << (b % 32);
    case Op::srl:
      return a >> (b % 32);
    case Op::sra:
      return bits(with_sign(a)) >> (b % 32);
    case Op::slt:
      return with_sign(a) < with_sign(b) ? 1 : 0;
    case Op::sltu:
      return a < b ? 1 : 0;
    case Op::bit_xor:
      return a ^ b;
    case Op::bit_or:
      return a | b;
    case Op::bit_and:
      return a & b;
    case Op::mul:
      return std::uint64_t{a} * b;
    case Op::mulh:
      return bits(with_sign(a) * with_sign(b)) >> 32U;
    case Op::mulhsu:
      return bits(with_sign(a) * b) >> 32U;
    case Op::mulhu:
      return std::uint64_t{a} * b >> 32U;
    case Op::div:
      return bits(b == 0 ? -1 : with_sign(a) / with_sign(b));
    case Op::divu:
      return b == 0 ? ~0U : a / b;
    case Op::rem:
      return b == 0 ? a : bits(with_sign(a) % with_sign(b));
    default:
      return b == 0 ? a : a % b;
  }
}

std::uint32_t half_of(std::uint64_t counter, unsigned csr) {
  return static_cast<std::uint32_t>((csr & kHigh) != 0 ? counter >> 32U : counter);
}

std::uint64_t with_half(std::uint64_t counter, unsigned csr, std::uint64_t half) {
  return (csr & kHigh) != 0 ? half << 32U | (counter & 0xFFFF'FFFFU) : counter >> 32U << 32U | half;
}

}  // namespace

void Hart::retire(unsigned rd, std::uint32_t value, std::uint32_t next_pc) {
  x[rd] = value;
  x[0] = 0;
  pc = next_pc;
  ++retired;
}

bool Hart::takes(const Instruction& branch) const {
  const std::uint32_t a = x[branch.rs1];
  const std::uint32_t b = x[branch.rs2];
  const bool holds = branch.variant < 2 ? a == b : branch.variant < 6 ? with_sign(a) < with_sign(b) : a < b;
  return holds == (branch.variant % 2 == 0);
}

std::optional<Exception> Hart::execute(const Instruction& instruction) {
  const std::uint32_t a = x[instruction.rs1];
  const std::uint32_t b = x[instruction.rs2];
  const std::uint32_t next = pc + instruction.length_B;
  const std::uint32_t relative = pc + instruction.immediate;
  const auto go_to = [&](std::uint32_t target, std::uint64_t value = 0) {
    retire(instruction.rd, static_cast<std::uint32_t>(value), target);
    return std::nullopt;
  };
  switch (instruction.op) {
    case Op::auipc:
      return go_to(next, relative);
    case Op::jal:
      return go_to(relative, next);
    case Op::jalr:
      return go_to((a + instruction.immediate) & ~1U, next);
    case Op::branch:
      return go_to(takes(instruction) ? relative : next);
    case Op::fence:
      return go_to(next);
    case Op::mret:
      mstatus = kWereOn | ((mstatus & kWereOn) != 0 ? kInterruptsOn : 0);
      return go_to(mepc);
    case Op::csr:
      return access_csr(instruction) ? std::nullopt : std::optional(Exception::illegal_instruction);
    case Op::ecall:
      return Exception::environment_call;
    case Op::ebreak:
      return Exception::breakpoint;
    case Op::illegal:
    case Op::custom:
      return Exception::illegal_instruction;
    default:
      return go_to(next, calculate(instruction.op, a, b + instruction.immediate));
  }
}

void Hart::finish(const Instruction& instruction, std::uint32_t value) {
  if (instruction.op == Op::load && instruction.variant < 2) {
    const std::uint32_t sign = 1U << ((8 * instruction.access_B()) - 1);
    value = (value ^ sign) - sign;
  }
  retire(instruction.rd, value, pc + instruction.length_B);
}

bool Hart::access_csr(const Instruction& instruction) {
  const unsigned number = instruction.immediate % 4096;
  const std::uint32_t immediate = instruction.immediate / 4096;
  const std::uint32_t operand = x[instruction.rs1] + immediate;
  const unsigned kind = instruction.variant % 4U;
  const bool writes = kind == 1 || instruction.rs1 != 0 || immediate != 0;
  const std::optional old = read_csr(number);
  if (!old || (writes && !write_csr(number, kind == 1 ? operand : kind == 2 ? *old | operand : *old & ~operand))) {
    return false;
  }
  // A value written to minstret is what the next instruction reads.
  retired -= writes && (number | kHigh) == (kMinstret | kHigh) ? 1 : 0;
  retire(instruction.rd, *old, pc + instruction.length_B);
  return true;
}

std::optional<std::uint32_t> Hart::read_csr(unsigned number) const {
  if (const auto* csr = std::ranges::find(kStoredCsrs, number, &StoredCsr::number); csr != kStoredCsrs.end()) {
    return this->*csr->word | csr->reads_as_one;
  }
  switch (number) {
    case kMisa:
      return kRv32Imc;
    case kMcycle:
    case kMcycle + kHigh:
    case kCycle:
    case kCycle + kHigh:
      return half_of(time + cycle_offset, number);
    case kMinstret:
    case kMinstret + kHigh:
    case kInstret:
    case kInstret + kHigh:
      return half_of(retired, number);
    case kTime:
    case kTime + kHigh:
      return half_of(time, number);
    case kMstatusHigh:
    case kVendor:
    case kArchitecture:
    case kImplementation:
    case kHartId:
      return 0;
    default:
      return std::nullopt;
  }
}

bool Hart::write_csr(unsigned number, std::uint32_t value) {
  if (const auto* csr = std::ranges::find(kStoredCsrs, number, &StoredCsr::number); csr != kStoredCsrs.end()) {
    this->*csr->word = (this->*csr->word & ~csr->writable) | (value & csr->writable);
  } else if (number == kMcycle || number == kMcycle + kHigh) {
    cycle_offset = with_half(time + cycle_offset, number, value) - time;
  } else if (number == kMinstret || number == kMinstret + kHigh) {
    retired = with_half(retired, number, value);
  } else {
    return number == kMisa || number == kMstatusHigh;
  }
  return true;
}

// The lowest local interrupt comes first, and the timer last.
std::optional<std::uint32_t> Hart::due_interrupt() const {
  const std::uint32_t due = (mstatus & kInterruptsOn) != 0 ? mip & mie : 0;
  if (due == 0) {
    return std::nullopt;
  }
  return kIsInterrupt |
         static_cast<std::uint32_t>(std::countr_zero((due & kLocalInterrupts) != 0 ? due & kLocalInterrupts : due));
}

std::uint32_t Hart::handler_of(std::uint32_t cause) const {
  const bool is_vectored = mtvec % 2 == 1 && (cause & kIsInterrupt) != 0;
  return (mtvec & ~3U) + (is_vectored ? 4 * (cause & ~kIsInterrupt) : 0);
}

void Hart::trap(std::uint32_t cause, std::uint32_t value) {
  mepc = std::exchange(pc, handler_of(cause));
  mcause = cause;
  mtval = value;
  mstatus = (mstatus & kInterruptsOn) != 0 ? kWereOn : 0;
}

std::string describe_trap(std::uint32_t cause, std::uint32_t value) {
  if ((cause & kIsInterrupt) != 0) {
    return fmt::format("interrupt {}", cause & ~kIsInterrupt);
  }
  static const std::map<Exception, std::string_view> kTexts = {
      {Exception::fetch_fault, "an access fault on fetching from {:#x}"},
      {Exception::illegal_instruction, "the illegal instruction {:#x}"},
      {Exception::breakpoint, "ebreak"},
      {Exception::misaligned_load, "a misaligned load from {:#x}"},
      {Exception::load_fault, "an access fault on loading from {:#x}"},
      {Exception::misaligned_store, "a misaligned store to {:#x}"},
      {Exception::store_fault, "an access fault on storing to {:#x}"},
      {Exception::environment_call, "ecall"}};
  const auto text = kTexts.find(static_cast<Exception>(cause));
  return text != kTexts.end() ? fmt::format(fmt::runtime(text->second), value) : fmt::format("exception {}", cause);
}

}  // namespace nicsim::riscv
