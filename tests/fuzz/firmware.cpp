// ELF files, and what a processor makes of any instruction. Anything but an InputError is a bug.

#include <elf.h>

#include <cstring>

#include "proto/riscv/hart.h"
#include "proto/riscv/image.h"
#include "sim/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t length) {
  using namespace nicsim;  // NOLINT(google-build-using-namespace)
  riscv::Hart hart;
  for (std::size_t at = 0; at + 4 <= length; at += 4) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, data + at, sizeof bits);
    hart.execute(riscv::decode(bits));
    sim::ensure(hart.x[0] == 0 && hart.pc % 2 == 0, "an instruction broke the hart");
  }
  // A valid beginning, with small offsets and counts, lets the fuzzer reach the tables.
  std::string file(data, data + length);
  if (Elf32_Ehdr header{}; length >= sizeof header) {
    std::memcpy(&header, data, sizeof header);
    std::memcpy(header.e_ident, ELFMAG "\1\1", SELFMAG + 2);
    header.e_type = ET_EXEC;
    header.e_machine = EM_RISCV;
    header.e_flags = 0;
    header.e_phoff %= 256;
    header.e_shoff %= 256;
    header.e_phnum %= 4;
    header.e_shnum %= 8;
    std::memcpy(file.data(), &header, sizeof header);
  }
  try {
    const riscv::Image image(file, "fuzz");
  } catch (const sim::InputError&) {
    return 0;
  }
  return 0;
}
