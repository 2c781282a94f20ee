#include "proto/riscv/image.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "sim/error.h"

namespace nicsim::riscv {
namespace {

constexpr std::string_view kRemedy = "build it with nicsim-cc, or with -march=rv32imc -mabi=ilp32";
constexpr std::size_t kLongestName = 256;

std::string_view part_of(std::string_view file, std::uint64_t offset_B, std::uint64_t length_B) {
  if (!sim::AddressRange{0, file.size()}.contains(offset_B, length_B)) {
    throw sim::InputError("the ELF file is cut short or damaged; build it again");
  }
  return file.substr(offset_B, length_B);
}

template <class Record>
Record record_of(std::string_view file, std::uint64_t table_B, std::uint64_t index = 0) {
  Record record{};
  const std::string_view bytes = part_of(file, table_B + (index * sizeof record), sizeof record);
  std::memcpy(&record, bytes.data(), bytes.size());
  return record;
}

std::string processor_of(const Elf32_Ehdr& header) {
  const std::map<unsigned, std::string> known = {{EM_386, "x86"},
                                                 {EM_X86_64, "x86-64"},
                                                 {EM_ARM, "Arm"},
                                                 {EM_AARCH64, "64-bit Arm"},
                                                 {EM_ALTERA_NIOS2, "Nios II"},
                                                 {EM_MICROBLAZE, "MicroBlaze"},
                                                 {EM_RISCV, "64-bit RISC-V"}};
  const auto found = known.find(header.e_machine);
  return found != known.end() ? found->second : "another processor";
}

Elf32_Ehdr checked_header(std::string_view file) {
  if (!file.starts_with(ELFMAG)) {
    throw sim::InputError(fmt::format("this is not an ELF file; {}", kRemedy));
  }
  const auto header = record_of<Elf32_Ehdr>(file, 0);
  if (header.e_machine != EM_RISCV || header.e_ident[EI_CLASS] != ELFCLASS32 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw sim::InputError(
        fmt::format("it is for {}, and the NIC's processor is RV32IMC; {}", processor_of(header), kRemedy));
  }
  if ((header.e_flags & EF_RISCV_FLOAT_ABI) != EF_RISCV_FLOAT_ABI_SOFT) {
    throw sim::InputError(fmt::format("it needs a floating-point unit, which RV32IMC lacks; {}", kRemedy));
  }
  if (header.e_type != ET_EXEC) {
    throw sim::InputError(
        "it is an object file or a library; link it into an executable, as nicsim-cc does without -c");
  }
  return header;
}

void read_symbols(std::string_view file, const Elf32_Ehdr& header, const Elf32_Shdr& table, Image& image) {
  const auto section = [&](unsigned index) { return record_of<Elf32_Shdr>(file, header.e_shoff, index); };
  const Elf32_Shdr strings = section(table.sh_link);
  const std::string_view names = part_of(file, strings.sh_offset, strings.sh_size);
  std::map<std::uint32_t, Image::Symbol> functions;
  for (std::size_t i = 0; i < table.sh_size / sizeof(Elf32_Sym); ++i) {
    const auto symbol = record_of<Elf32_Sym>(file, table.sh_offset, i);
    std::string name(names.substr(std::min<std::size_t>(symbol.st_name, names.size()), kLongestName));
    name.resize(std::strlen(name.c_str()));
    // Names go into reports and onto terminals.
    std::ranges::replace_if(name, [](char letter) { return letter <= ' ' || letter > '~'; }, '?');
    const unsigned type = ELF32_ST_TYPE(symbol.st_info);
    // Assembly often leaves the type out. Names with $ or .L are the assembler's own.
    const bool is_label = type == STT_NOTYPE && symbol.st_shndx < header.e_shnum && !name.empty() &&
                          !name.starts_with('$') && !name.starts_with(".L") &&
                          (section(symbol.st_shndx).sh_flags & SHF_EXECINSTR) != 0;
    if (type == STT_FUNC || (is_label && !functions.contains(symbol.st_value))) {
      functions[symbol.st_value] = {std::move(name), symbol.st_value, symbol.st_size};
    } else if (type == STT_OBJECT) {
      image.variables.push_back({std::move(name), symbol.st_value, symbol.st_size});
    }
  }
  for (auto& [address, function] : functions) {
    if (image.functions.empty() || address - image.functions.back().address >= image.functions.back().size_B) {
      image.functions.push_back(std::move(function));
    }
  }
}

}  // namespace

Image::Image(std::string_view file, std::string its_label) : label(std::move(its_label)) {
  try {
    const Elf32_Ehdr header = checked_header(file);
    entry = header.e_entry;
    std::uint64_t loaded_B = 0;
    for (unsigned i = 0; i < header.e_phnum; ++i) {
      if (const auto segment = record_of<Elf32_Phdr>(file, header.e_phoff, i);
          segment.p_type == PT_LOAD && segment.p_memsz > 0) {
        // Segments that overlap in the file could multiply its size.
        part_of(file, 0, loaded_B += segment.p_filesz);
        segments.push_back(
            {{segment.p_paddr, std::max(segment.p_memsz, segment.p_filesz)},
             std::string(segment.p_filesz > 0 ? part_of(file, segment.p_offset, segment.p_filesz) : "")});
      }
    }
    if (entry % 2 != 0 ||
        std::ranges::none_of(segments, [this](const Segment& segment) { return segment.range.contains(entry); })) {
      throw sim::InputError(fmt::format("it has no code at its entry point, {:#x}; {}", entry, kRemedy));
    }
    for (unsigned i = 0; i < header.e_shnum; ++i) {
      if (const auto section = record_of<Elf32_Shdr>(file, header.e_shoff, i); section.sh_type == SHT_SYMTAB) {
        read_symbols(file, header, section, *this);
        break;
      }
    }
  } catch (const sim::InputError& error) {
    throw sim::InputError(fmt::format("{}: {}", label, error.what()));
  }
}

}  // namespace nicsim::riscv
