#include <fmt/format.h>

#include "config/quantity.h"
#include "sim/random.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

/// Writes a program of every RV32IMC instruction that user mode has. sp and s0 point into its data, and t6 counts
/// loops.
class ProgramWriter {
 public:
  explicit ProgramWriter(std::uint64_t seed) : random_(seed) {}

  std::string write(unsigned pieces) {
    emit(".section .text.start\n.option norelax\n.globl _start\n_start:\nla sp, data + 1024\nla s0, data + 512");
    for (unsigned reg = 1; reg < 32; ++reg) {
      emit(reg == 2 || reg == 8 ? "" : fmt::format("li x{}, {}", reg, value()));
    }
    for (unsigned i = 0; i < pieces; ++i) {
      random_.chance(0.85) ? straight() : control_flow();
    }
    for (unsigned reg = 1; reg < 32; ++reg) {
      emit(fmt::format("sw x{}, {}(sp)", reg, 1024 + (4 * reg)));
    }
    emit(kDump);
    for (unsigned word = 0; word < (2048 + 128) / 4; ++word) {
      emit(fmt::format(".word {}", value()));
    }
    return text_ + "end: .word 0\n";
  }

 private:
  // The two builds differ only here, behind every address that the program has seen.
  static constexpr const char* kDump = R"(
    la s1, data; la s2, end
1:  lbu s3, (s1); srli a0, s3, 4; jal put_digit; andi a0, s3, 15; jal put_digit
    addi s1, s1, 1; bltu s1, s2, 1b
    li a0, 0
#ifdef QEMU
    li a7, 93; ecall
put_digit:
    addi a0, a0, 'a'; sb a0, (s2); li a0, 1; mv a1, s2; li a2, 1; li a7, 64; ecall; ret
#else
    li a1, 0x11000000; sw a0, 4(a1)
put_digit:
    addi a0, a0, 'a'; li a1, 0x11000000; sw a0, (a1); andi a0, s1, 1023; bnez a0, 2f; li a0, 10; sw a0, (a1)
2:  ret
#endif
    .data
data:)";

  void emit(const std::string& line) { text_ += line + '\n'; }
  std::string pick(std::string_view choices) {
    const std::vector<std::string> all = sim::split(choices, ' ');
    return all[random_.below(all.size())];
  }
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_.below(static_cast<std::uint64_t>(high - low + 1)));
  }
  std::string value() {
    return random_.chance(0.4) ? pick("0 1 -1 2 31 32 0x7fffffff 0x80000000 0x80000001 0xffff 0x80")
                               : std::to_string(random_.next() >> 32U);
  }
  // Half of all registers are those that compressed instructions reach.
  std::string target() {
    return random_.chance(0.5) ? pick("s1 a0 a1 a2 a3 a4 a5")
                               : pick("x0 ra gp tp t0 t1 t2 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5");
  }
  std::int64_t immediate() { return random_.chance(0.5) ? between(-32, 31) : between(-2048, 2047); }

  void access() {
    const std::string op = pick("lb lbu lh lhu lw lw lw sb sh sw sw sw");
    const std::int64_t size_B = op[1] == 'w' ? 4 : op[1] == 'h' ? 2 : 1;
    const std::int64_t offset_B = (random_.chance(0.6) ? between(0, 255) : between(-512, 1020)) / size_B * size_B;
    emit(fmt::format("{} {}, {}({})", op, target(), offset_B, pick("sp s0")));
  }

  void straight() {
    const std::string rd = target();
    const std::string rs1 = random_.chance(0.4) ? rd : target();
    const std::string rs2 = target();
    switch (random_.below(12)) {
      case 0:
        return emit(fmt::format("li {}, {}", rd, value()));
      case 1:
        return emit(fmt::format("{} {}, {}, {}", pick("addi slti sltiu xori ori andi"), rd, rs1, immediate()));
      case 2:
        return emit(fmt::format("{} {}, {}, {}", pick("slli srli srai"), rd, rs1, between(0, 31)));
      case 3:
        return emit(fmt::format("{} {}, {}", pick("lui auipc"), rd,
                                (random_.chance(0.5) ? between(-32, 31) : between(0, 0xFFFFF)) & 0xFFFFF));
      case 4:
        return emit(fmt::format("addi sp, sp, {0}; addi {1}, sp, {2}; addi sp, sp, -({0}); fence",
                                16 * between(-32, 31), rd, 4 * between(0, 255)));
      case 5:
      case 6:
        return emit(fmt::format("{} {}, {}, {}", pick("mul mulh mulhsu mulhu div divu rem remu"), rd, rs1, rs2));
      case 7:
      case 8:
        return emit(fmt::format("{} {}, {}, {}", pick("add sub sll slt sltu xor srl sra or and"), rd, rs1, rs2));
      default:
        access();
        // A value that is overwritten later still leaves a trace.
        return emit(fmt::format("lw t5, -4(sp); add t5, t5, {}; slli t4, t5, 5; add t5, t5, t4; sw t5, -4(sp)", rs2));
    }
  }

  void control_flow() {
    // Zeros are illegal, so a jump that lands wrongly is noticed.
    const std::string gap = fmt::format(".skip {}", 2 * (random_.chance(0.8) ? between(0, 120) : between(0, 1900)));
    switch (random_.below(5)) {
      case 0:
        return emit(fmt::format("jal {}, 1f\n{}\n1:", pick("x0 ra t0 a0"), gap));
      case 1:
        return emit(fmt::format("la a3, 1f - {0} + {1}; jalr {2}, {0}(a3)\n{3}\n1:", pick("0 0 -2048 2047 6"),
                                pick("0 1"), pick("x0 ra a3"), gap));
      case 2:
        emit(fmt::format("li t6, {}\n1:", between(1, 4)));
        straight();
        return emit(fmt::format("j 2f\n{}\n2: addi t6, t6, -1; mv a5, t6; {}", gap,
                                pick("bnez\ta5,1b bgtz\tt6,1b beqz\ta5,3f;j\t1b;3:")));
      default:
        emit(fmt::format("{} {}, {}, 1f", pick("beq bne blt bge bltu bgeu"), target(),
                         random_.chance(0.4) ? "x0" : target()));
        straight();
        return emit(fmt::format("j 1f\n{}\n1:", gap));
    }
  }

  sim::Random random_;
  std::string text_;
};

TEST_CASE("Random RV32IMC programs leave the same registers and memory as under qemu-riscv32") {
  for (std::uint64_t seed = 1; seed <= property_cases() / 2; ++seed) {
    INFO("seed " << seed);
    write_file("random.S", ProgramWriter(seed).write(1500));
    const Outcome built = shell(
        "for to in QEMU NIC; do nicsim-cc -D$to -Wl,--section-start=.data=0x80080000 random.S -o $to.elf || exit; "
        "done");
    INFO(built.err);
    REQUIRE(built.status == 0);
    const Outcome expected = shell("qemu-riscv32 QEMU.elf");
    REQUIRE(expected.status == 0);
    REQUIRE(expected.out.size() == 2UL * (2048 + 128));
    const Outcome found = shell(
        "nicsim run roce100 boot --firmware node0=NIC.elf --set nic.firmware.memory=1MiB | sed 's/^node0: //' | tr -d "
        "'\\n'");
    INFO(found.err);
    REQUIRE((found.out == expected.out));
  }
}

std::string console_of(const std::string& source, const std::string& options = "") {
  const Outcome outcome =
      shell(fmt::format("nicsim run roce100 boot --firmware node0={} {}", build_firmware(source), options));
  return outcome.out + outcome.err;
}

TEST_CASE("Instructions take the cycles of the documented pipeline") {
  const std::string source = R"c(
    #define CYCLES(code) ({ uint32_t a, b; static uint32_t word; \
      __asm__ volatile("rdcycle %0\n" code "\nrdcycle %1" : "=&r"(a), "=r"(b) : "r"(&word), "r"(SYSTEM_BUS_BASE + SYSTEM_CLOCK) : "t1", "t2"); b - a - 1; })
    int main(void) {
      const uint32_t all[] = {CYCLES("add t1, t1, t1"), CYCLES("lw t1, (%2); add t2, t2, t2"), CYCLES("lw t1, (%2); add t2, t1, t2"),
                              CYCLES("bnez x0, 1f; 1:"), CYCLES("beqz x0, 1f; nop; 1:"), CYCLES("beqz x0, 1f; 1:"), CYCLES("j 1f; 1:"),
                              CYCLES("mul t1, t1, t1"), CYCLES("div t1, t1, t1"), CYCLES("lw t1, (%3)")};
      for (int i = 0; i < 10; ++i) printf("%lu ", all[i]);
      return 0;
    })c";
  // A register of the system block takes a cycle besides the instruction's own and the bridge's.
  CHECK(console_of(source) == "node0: 1 2 3 1 3 3 3 3 33 6 \n");
  std::string slower;
  for (const char* setting :
       {"load_cycles=3", "jump_cycles=5", "multiply_cycles=7", "divide_cycles=11", "bus_cycles=10"}) {
    slower += fmt::format(" --set nic.firmware.{}", setting);
  }
  CHECK(console_of(source, slower) == "node0: 1 2 5 1 6 6 6 8 12 22 \n");
}

TEST_CASE("Traps and the timer follow the privileged specification") {
  CHECK(console_of(R"c(
    static uint64_t due;
    void nic_trap(uint32_t cause) {
      const uint32_t value = NIC_CSR_READ(mtval), status = NIC_CSR_READ(mstatus);
      if (cause & NIC_MCAUSE_INTERRUPT) {
        const uint64_t late = nic_time() - due;
        nic_write64(SYSTEM_TIMER_COMPARE, ~0ull);
        printf("%lx %lx %s\n", cause, status, late < 50 ? "on time" : "late");
      } else {
        printf("%lx %lx\n", cause, value);
        NIC_CSR_WRITE(mepc, NIC_CSR_READ(mepc) + 4);
      }
    }
    int main(void) {
      __asm__ volatile(".option push; .option norvc; ecall; ebreak; lw t1, 2(zero); sw t1, 1(zero); lw t1, 8(zero); sw t1, 12(zero);"
                       "csrrw zero, cycle, zero; csrr t1, satp; .word 0x0000202f; .option pop" ::: "t1");
      nic_write64(SYSTEM_TIMER_COMPARE, due = nic_time() + 5000);
      NIC_CSR_SET(mie, 1u << SYSTEM_INTERRUPT_TIMER);
      NIC_CSR_SET(mstatus, NIC_MSTATUS_INTERRUPTS_ON);
      nic_wait_for_interrupt();
      printf("%lx %lx\n", NIC_CSR_READ(mstatus), NIC_CSR_READ(misa));
      return 0;
    })c") ==
        "node0: b 0\nnode0: 3 0\nnode0: 4 2\nnode0: 6 1\nnode0: 5 8\nnode0: 7 c\nnode0: 2 c0001073\nnode0: 2 "
        "18002373\nnode0: 2 202f\n"
        "node0: 80000007 1880 on time\nnode0: 1888 40001104\n");
}

TEST_CASE("Memory that firmware has not written holds what the seed gives") {
  const std::string source = R"c(
    __attribute__((section(".noinit"))) uint32_t anything;
    uint32_t cleared;
    int main(void) { printf("%lu %lx\n", cleared, anything); return 0; })c";
  const std::string first = console_of(source);
  CHECK(first.starts_with("node0: 0 "));
  CHECK(first != "node0: 0 0\n");
  CHECK(console_of(source) == first);
  CHECK(console_of(source, "--seed 2") != first);
}

TEST_CASE("The kit's printf agrees with the C library's") {
  CHECK(console_of(R"c(int main(void) {
      printf("%d %5d %05d %u %x %08lx %llu %lld %llx %s %3s %c %zu %%\n", -7, -42, -42, 4000000000u, 255, 0xABCul, ~0ull, -5000000000ll, 1ull << 40, "ab", "c", 'd', sizeof(int));
      return 0; })c") ==
        "node0: -7   -42 -0042 4000000000 ff 00000abc 18446744073709551615 -5000000000 10000000000 ab   c d 4 %\n");
}

}  // namespace

}  // namespace nicsim::test
