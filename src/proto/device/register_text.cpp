#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>

#include "proto/device/register_list.h"

namespace nicsim::proto {
namespace {

std::string macro_of(std::string_view block, std::string_view words) {
  std::string name = fmt::format("{}_{}", block, words);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) {
    return static_cast<char>(std::isalnum(letter) != 0 ? std::toupper(letter) : '_');
  });
  return name;
}

std::string definition(const std::string& name, std::uint64_t value) {
  return fmt::format("#define {} NICSIM_UNSIGNED({:#x})\n", name, value);
}

}  // namespace

std::string registers_as_c() {
  std::string text =
      "/* Generated from nicsim's register declarations. Registers are offsets into the NIC's BAR, and fields are "
      "masks. */\n"
      "#pragma once\n\n"
      "#ifdef __ASSEMBLER__\n#define NICSIM_UNSIGNED(value) value\n#else\n#define NICSIM_UNSIGNED(value) "
      "value##u\n#endif\n";
  for (const RegisterBlock& block : register_blocks()) {
    text += fmt::format("\n/* ---- {}: {} */\n\n", block.name, block.description);
    for (const RegisterBlock::Constant& constant : block.constants) {
      text += definition(macro_of(block.name, constant.name), constant.value);
    }
    for (const RegisterBlock::Row& row : block.rows) {
      const std::string name = macro_of(block.name, row.spec.name);
      const std::uint64_t offset = block.base + row.spec.offset;
      text += fmt::format("\n/* {} bits{}. {} */\n", 8 * row.spec.size_B, row.spec.is_read_only ? ", read-only" : "",
                          row.spec.description);
      text += row.count > 1 ? fmt::format("#define {}(n) ({:#x}u + {:#x}u * (n))\n", name, offset, row.stride_B)
                            : definition(name, offset);
      for (const sim::RegisterField& field : row.spec.fields()) {
        text += definition(macro_of(name, field.name), field.mask);
        text += std::has_single_bit(field.mask)
                    ? ""
                    : fmt::format("#define {}_SHIFT {}\n", macro_of(name, field.name), field.low_bit);
      }
    }
  }
  return text;
}

std::string registers_as_markdown() {
  std::string text =
      "# Registers\n\n"
      "`nicsim registers` prints this page from the declarations in the source, and `nicsim registers --header` the C "
      "header\n"
      "`nicsim_registers.h`. There a register is BLOCK_NAME, a field's mask BLOCK_NAME_FIELD, and a constant "
      "BLOCK_CONSTANT.\n\n"
      "Offsets are into the NIC's BAR. Where fields are listed, the other bits are reserved. A 64-bit register may be "
      "used in\n"
      "halves; write the upper one last.\n";
  for (const RegisterBlock& block : register_blocks()) {
    text +=
        fmt::format("\n## {}\n\n{}\n\n| Offset | Name | Bits | Access | Reset | Content |\n|---|---|---|---|---|---|\n",
                    block.name, block.description);
    for (const RegisterBlock::Row& row : block.rows) {
      const sim::RegisterSpec& spec = row.spec;
      text += fmt::format(
          "| {:#x}{} | {}{} | {} | {} | {} | {}{} |\n", block.base + spec.offset,
          row.count > 1 ? fmt::format(" + {:#x} n", row.stride_B) : "", spec.name,
          row.count > 1 ? fmt::format("({}..{})", row.first, row.first + row.count - 1) : "", 8 * spec.size_B,
          spec.is_read_only ? "r" : "rw", spec.reset != 0 ? fmt::format("{:#x}", spec.reset) : "", spec.description,
          spec.enabled_by != nullptr ? fmt::format(". Set bit 0 of {} first", spec.enabled_by->name) : "");
    }
    std::string constants;
    for (const auto& [name, value] : block.constants) {
      constants += fmt::format("{} `{}` {:#x}", constants.empty() ? "" : ",", macro_of("", name).substr(1), value);
    }
    text += constants.empty() ? "" : fmt::format("\nConstants:{}.\n", constants);
  }
  return text;
}

}  // namespace nicsim::proto
