#include "proto/wire/ethernet.h"

#include <algorithm>

namespace nicsim::proto {
namespace {

// IEEE 802.3 gives the address in 31B.1, the frame of PAUSE in 31B.3.1 and that of PFC in Annex 31D.
constexpr MacAddress kMacControlAddress = {0x01, 0x80, 0xC2, 0x00, 0x00, 0x01};
constexpr std::uint16_t kGlobalPauseOpcode = 0x0001;
constexpr std::uint16_t kPriorityPauseOpcode = 0x0101;

}  // namespace

FieldWriter begin_control_frame(const MacAddress& source, Bytes frame) {
  std::ranges::fill(frame, 0);
  FieldWriter out(frame);
  out.copy(kMacControlAddress);
  out.copy(source);
  out.u16(kEtherTypeMacControl);
  return out;
}

bool is_control_frame(ConstBytes frame) {
  return frame.size() >= kShortestFrame_B && ether_type(frame) == kEtherTypeMacControl &&
         std::ranges::equal(frame.first(kMacControlAddress.size()), kMacControlAddress);
}

void build_pause_frame(const PauseFrame& pause, const MacAddress& source, Bytes frame) {
  FieldWriter out = begin_control_frame(source, frame);
  if ((pause.classes & kGlobalPauseMask) != 0) {
    out.fields(kGlobalPauseOpcode, pause.quanta[kGlobalPauseClass]);
    return;
  }
  out.fields(kPriorityPauseOpcode, pause.classes);
  for (unsigned priority = 0; priority < kGlobalPauseClass; ++priority) {
    out.u16(pause.quanta.at(priority));
  }
}

std::optional<PauseFrame> parse_pause_frame(ConstBytes frame) {
  if (!is_control_frame(frame)) {
    return std::nullopt;
  }
  FieldReader in(frame.subspan(kEthernetHeader_B));
  PauseFrame pause;
  switch (in.u16()) {
    case kGlobalPauseOpcode:
      pause.classes = kGlobalPauseMask;
      pause.quanta[kGlobalPauseClass] = in.u16();
      return pause;
    case kPriorityPauseOpcode:
      pause.classes = in.u16() & 0xFFU;
      for (unsigned priority = 0; priority < kGlobalPauseClass; ++priority) {
        pause.quanta.at(priority) = in.u16();
      }
      return pause;
    default:
      return std::nullopt;
  }
}

}  // namespace nicsim::proto
