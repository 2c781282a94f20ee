#include "models/memory/address_mapping.h"

#include <bit>

#include "config/quantity.h"

namespace nicsim::memory {

AddressMapping::AddressMapping(const DramConfig& config)
    : address_bits_(static_cast<unsigned>(std::countr_zero(config.channel_B()))) {
  unsigned bit = address_bits_;
  for (const std::string& field : sim::split(config.fields, ' ')) {
    const auto bits = static_cast<unsigned>(std::stoul(field));
    bit -= bits;
    if (field.back() != 'C') {
      fields_.push_back({field.back(), bit, bits});
    }
  }
}

Place AddressMapping::place_of(sim::PhysicalAddress in_channel) const {
  std::uint64_t row = in_channel.value >> address_bits_;
  std::uint64_t group = 0;
  std::uint64_t bank = 0;
  for (const Field& field : fields_) {
    std::uint64_t& part = field.part == 'R' ? row : field.part == 'G' ? group : bank;
    part = (part << field.bits) | ((in_channel.value >> field.lowest_bit) & ((1U << field.bits) - 1));
  }
  return {row, static_cast<unsigned>(group), static_cast<unsigned>((group * kBanksInGroup) + bank)};
}

}  // namespace nicsim::memory
