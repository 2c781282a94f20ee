#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/register_file.h"

namespace nicsim::sim {

/// The register files behind one bus, for untimed observers: it names accesses and finds the mistakes in them.
class RegisterMap {
 public:
  struct Block {
    std::string name;
    AddressRange range;
    /// Null for a block whose registers are not known.
    const RegisterFile* file = nullptr;
  };

  struct Access {
    std::uint64_t offset = 0;
    std::uint32_t size_B = 4;
    bool is_write = false;
    std::uint64_t value = 0;
  };

  void add(Block block) { blocks_.push_back(std::move(block)); }
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }

  /// The name of the register at this word, which must exist.
  [[nodiscard]] std::string name_at(std::uint64_t offset) const { return locate(offset, 4).name(); }
  /// Describes an access, as in `write 0x8004 CMAC_RESET_REG 0x80000000 (TX)`.
  [[nodiscard]] std::string describe(const Access& access) const;
  /// Finds an address that is no register, a write to a read-only register, or a 1 in a reserved bit.
  [[nodiscard]] std::optional<std::string> find_mistake(const Access& access) const;
  /// Finds a write to a register whose block is not enabled at this moment.
  [[nodiscard]] std::optional<std::string> find_early_use(const Access& access) const;

 private:
  struct Place {
    const Block* block = nullptr;
    const RegisterSpec* spec = nullptr;
    /// The bit of the register at which the access begins.
    unsigned low_bit = 0;

    [[nodiscard]] std::string name() const;
  };

  [[nodiscard]] Place locate(std::uint64_t offset, std::uint32_t size_B) const;

  std::vector<Block> blocks_;
};

}  // namespace nicsim::sim
