#include "software/exec/x86.h"

#include <unistd.h>

#include "sim/random.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

using Function = std::uint64_t (*)(std::uint64_t, std::uint64_t, std::uint64_t*);

// Each runs its instructions, and mixes rdi, rsi, rax, the word at r8 and the flags that they define into its result.
#define SNIPPET(code, conditions)                                                                                 \
  std::pair<const char*, Function> {                                                                              \
    code, [] {                                                                                                    \
      Function start = nullptr;                                                                                   \
      asm("lea 1f(%%rip), %0; jmp 2f; 1: mov %%rdx, %%r8; mov %%rdi, %%rax; mov %%rsi, %%rcx; mov %%rsi, (%%r8);" \
          "cmp %%rdi, %%rsi;" code "; .irp c," conditions                                                         \
          "; set\\c %%cl; movzbl %%cl, %%ecx; lea (%%rcx,%%rax,2), %%rax; .endr;"                                 \
          "lea (%%rax,%%rdi,8), %%rax; add %%rsi, %%rax; imul $31, %%rax, %%rax; add (%%r8), %%rax; ret; 2:"      \
          : "=r"(start));                                                                                         \
      return start;                                                                                               \
    }()                                                                                                           \
  }
#define ALL "o,b,e,be,s,l,le,no,ae,ne,a,ns,ge,g"

TEST_CASE("Each instruction that a spin may use gives what this processor gives") {
  const std::array snippets = {SNIPPET("add %%rsi, %%rdi", ALL),
                               SNIPPET("add %%esi, %%edi", ALL),
                               SNIPPET("addb $-100, %%dil", ALL),
                               SNIPPET("sub %%si, %%di", ALL),
                               SNIPPET("cmp $-5, %%edi", ALL),
                               SNIPPET("cmpb %%al, 1(%%r8)", ALL),
                               SNIPPET("sub %%ch, %%ah", ALL),
                               SNIPPET("neg %%edi", ALL),
                               SNIPPET("cltd; mov %%rdx, %%rdi; cqto; mov %%rdx, %%rsi", ALL),
                               SNIPPET("inc %%rdi", ALL),
                               SNIPPET("lock decl 4(%%r8)", ALL),
                               SNIPPET("and $-16, %%rdi", ALL),
                               SNIPPET("test %%sil, %%dil", ALL),
                               SNIPPET("or %%edi, (%%r8)", ALL),
                               SNIPPET("xor %%edi, %%edi", ALL),
                               SNIPPET("xor %%rsi, %%rdi; not %%si", ALL),
                               SNIPPET("shl $1, %%edi", ALL),
                               SNIPPET("shr $1, %%rdi", ALL),
                               SNIPPET("sar $7, %%edi", "b,e,s"),
                               SNIPPET("shl %%cl, %%rdi", "b,e,s"),
                               SNIPPET("imul %%esi, %%edi", "o,b"),
                               SNIPPET("imul $-3, %%rsi, %%rdi", "o,b"),
                               SNIPPET("or $1, %%esi; xor %%edx, %%edx; div %%esi; add %%rdx, %%rdi", ALL),
                               SNIPPET("movsbl %%sil, %%edi; movswq 2(%%r8), %%rsi; cltq", ALL),
                               SNIPPET("movzwl %%si, %%edi; movslq %%esi, %%rsi; movl $-1, (%%r8)", ALL),
                               SNIPPET("lea -8(%%rdi,%%rsi,4), %%edi; bswap %%rsi; bswap %%eax", ALL),
                               SNIPPET("cmovl %%esi, %%edi; cmova %%rdi, %%rax", ALL),
                               SNIPPET("jbe 3f; inc %%edi; 3: pause; nopl (%%rax); mfence", ALL),
                               SNIPPET("xchg %%edi, (%%r8)", ALL),
                               SNIPPET("lock xadd %%rdi, (%%r8)", ALL),
                               SNIPPET("lock cmpxchg %%edi, (%%r8)", ALL),
                               SNIPPET("push %%rbp; mov %%rsp, %%rbp; push %%rsi; push $-2; pop %%rdi; leave", ALL),
                               SNIPPET("call 3f; jmp 4f; 3: mov %%fs:0, %%rdi; ret; 4:", ALL)};
  const exec::GuestMemory memory(getpid());
  sim::Random random(1);
  const auto draw = [&] {
    constexpr std::array<std::uint64_t, 6> kEdges = {0, 1, 0x7F, 0x7FFF'FFFF, 0x8000'0000, 1ULL << 63U};
    return random.chance(0.5) ? random.next() : kEdges.at(random.below(kEdges.size())) - random.below(2);
  };
  std::vector<std::uint64_t> stack(64);
  for (const auto& [code, function] : snippets) {
    for (std::uint64_t i = 0; i < property_cases(); ++i) {
      using enum guest::Registers::Name;
      exec::X86State state{{{},
                            reinterpret_cast<std::uint64_t>(function),
                            0,
                            reinterpret_cast<std::uint64_t>(__builtin_thread_pointer())}};
      auto& general = state.registers.general;
      general[rdi] = draw();
      general[rsi] = draw();
      general[rdx] = reinterpret_cast<std::uint64_t>(stack.data());
      general[rsp] = reinterpret_cast<std::uint64_t>(&stack.back());
      INFO(code << " of " << general[rdi] << " and " << general[rsi]);
      const std::uint64_t expected = function(general[rdi], general[rsi], stack.data());
      for (exec::Snapshot snapshot(memory); state.registers.rip != 0;) {
        REQUIRE(step(state, snapshot));
      }
      REQUIRE(general[rax] == expected);
    }
  }
}

}  // namespace

}  // namespace nicsim::test
