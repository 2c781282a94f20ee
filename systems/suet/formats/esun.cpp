#include "systems/suet/formats/esun.h"

#include "proto/wire/ecn.h"

namespace nicsim::proto {

void write_esun(const Esun& header, Bytes frame) {
  constexpr std::uint32_t kHasFlowLabel = 1U << 29U;
  FieldWriter out(frame.subspan(2 * sizeof(MacAddress)));
  out.u16(kEtherTypeEsun);
  out.u32(kHasFlowLabel | std::uint32_t{header.priority} << 26U | std::uint32_t{header.flow_label} << 8U |
          std::uint32_t{header.hop_limit} << 4U);
}

std::optional<Esun> parse_esun(ConstBytes frame) {
  if (frame.size() < kEthernetHeader_B + kEsunHeader_B || ether_type(frame) != kEtherTypeEsun) {
    return std::nullopt;
  }
  const std::uint32_t word = FieldReader(frame.subspan(kEthernetHeader_B)).u32();
  return Esun{static_cast<std::uint8_t>(word >> 26U & 7U), static_cast<std::uint16_t>(word >> 8U),
              static_cast<std::uint8_t>(word >> 4U & 0xFU)};
}

unsigned priority_of(ConstBytes frame) {
  if (const std::optional esun = parse_esun(frame)) {
    return esun->priority;
  }
  const std::optional datagram = parse_datagram(frame);
  return datagram ? priority_of(datagram->route) : 0;
}

}  // namespace nicsim::proto
