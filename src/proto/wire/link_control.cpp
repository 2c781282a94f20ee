#include "proto/wire/link_control.h"

#include <algorithm>

namespace nicsim::proto {
namespace {

/// The MAC control opcode that IEEE 802.3 leaves to other organisations.
constexpr std::uint16_t kExtensionOpcode = 0xFFFE;
constexpr std::uint32_t kLocalOrganisation = 0x02'0000;

}  // namespace

void build_credit_frame(const CreditsConsumed& consumed, Bytes frame) {
  FieldWriter out = begin_control_frame({}, frame);
  out.u16(kExtensionOpcode);
  out.u24(kLocalOrganisation);
  for (const CreditCount count : consumed) {
    out.u24(count.value());
  }
}

std::optional<CreditsConsumed> parse_credit_frame(ConstBytes frame) {
  if (!is_control_frame(frame)) {
    return std::nullopt;
  }
  FieldReader in(frame.subspan(kEthernetHeader_B));
  if (in.u16() != kExtensionOpcode || in.u24() != kLocalOrganisation) {
    return std::nullopt;
  }
  CreditsConsumed consumed;
  std::ranges::generate(consumed, [&] { return CreditCount(in.u24()); });
  return consumed;
}

}  // namespace nicsim::proto
