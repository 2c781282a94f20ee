#pragma once

#include <string>
#include <vector>

#include "sim/register_spec.h"

namespace nicsim::proto {

/// A part of a system: a block's registers, for the C header and the reference. The header's generator links only
/// systems/NAME/register_list.cpp, so a system registers them there.
struct RegisterBlock {
  struct Row {
    // NOLINTNEXTLINE(google-explicit-constructor): most registers stand alone
    Row(const sim::RegisterSpec& its_spec, unsigned its_count = 1, std::uint32_t its_stride_B = 0,
        unsigned its_first = 0)
        : spec(its_spec), count(its_count), stride_B(its_stride_B), first(its_first) {}

    /// The register of index 0, if there are several.
    sim::RegisterSpec spec;
    unsigned count;
    std::uint32_t stride_B;
    unsigned first;
  };

  struct Constant {
    std::string name;
    std::uint64_t value = 0;
  };

  std::string_view name;
  std::uint64_t base = 0;
  std::string_view description;
  std::vector<Row> rows{};
  std::vector<Constant> constants{};

  /// The order does not matter, since the rows are sorted by offset.
  void add(std::initializer_list<Row> more) { rows.insert(rows.end(), more); }
};

std::vector<RegisterBlock> register_blocks();

/// The text of nicsim_registers.h.
std::string registers_as_c();
/// The page of the manual that lists the registers.
std::string registers_as_markdown();

}  // namespace nicsim::proto
