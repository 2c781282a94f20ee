#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/address.h"

namespace nicsim::riscv {

/// What an ELF file puts in memory, and the names in it.
struct Image {
  struct Segment {
    /// It may be longer than its bytes, and the rest is left as it is.
    sim::AddressRange range;
    std::string bytes;
  };

  struct Symbol {
    std::string name;
    std::uint32_t address = 0;
    /// Zero if the symbol reaches to the next one.
    std::uint32_t size_B = 0;
  };

  /// `label` names the file in messages. Throws an InputError unless it is an executable for RV32IMC.
  Image(std::string_view file, std::string its_label);

  std::string label;
  std::uint32_t entry = 0;
  std::vector<Segment> segments;
  /// The functions are in order of address, and no two share one.
  std::vector<Symbol> functions;
  std::vector<Symbol> variables;
};

}  // namespace nicsim::riscv
