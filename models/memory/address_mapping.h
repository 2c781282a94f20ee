#pragma once

#include <cstdint>
#include <vector>

#include "models/memory/dram_config.h"
#include "sim/address.h"

namespace nicsim::memory {

inline constexpr unsigned kBankGroups = 4;
inline constexpr unsigned kBanksInGroup = 4;

/// Where a column lies in its channel.
struct Place {
  std::uint64_t row = 0;
  unsigned group = 0;
  /// The number of the bank among all banks of the channel.
  unsigned bank = 0;
};

/// Splits an address within a channel into its row, bank group and bank.
class AddressMapping {
 public:
  explicit AddressMapping(const DramConfig& config);

  /// An address past the channel's size lies in further rows.
  [[nodiscard]] Place place_of(sim::PhysicalAddress in_channel) const;

 private:
  struct Field {
    char part = 0;
    unsigned lowest_bit = 0;
    unsigned bits = 0;
  };

  std::vector<Field> fields_;  // highest first
  unsigned address_bits_;
};

}  // namespace nicsim::memory
