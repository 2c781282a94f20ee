#pragma once

#include <optional>

#include "proto/wire/ethernet.h"

namespace nicsim::proto {

/// None is assigned, so this is IEEE's first for experiments.
inline constexpr std::uint16_t kEtherTypeEsun = 0x88B5;
inline constexpr std::uint32_t kEsunHeader_B = 4;

/// What follows the EtherType, in place of IP and UDP. The flow label is always valid, and ECN is not used.
struct Esun {
  std::uint8_t priority = 0;
  std::uint16_t flow_label = 0;
  std::uint8_t hop_limit = 15;
};

void write_esun(const Esun& header, Bytes frame);
std::optional<Esun> parse_esun(ConstBytes frame);

/// From ESUN, a VLAN tag or the DSCP. Other frames have priority 0.
unsigned priority_of(ConstBytes frame);

}  // namespace nicsim::proto
