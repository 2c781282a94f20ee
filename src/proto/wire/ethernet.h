#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "proto/wire/bytes.h"

namespace nicsim::proto {

using MacAddress = std::array<std::uint8_t, 6>;

/// These convert an address to and from the big-endian number that registers hold.
inline std::uint64_t number_of(const MacAddress& mac) { return boost::endian::load_big_u48(mac.data()); }
inline MacAddress mac_of(std::uint64_t number) {
  MacAddress mac{};
  boost::endian::store_big_u48(mac.data(), number);
  return mac;
}

// IEEE 802.3 has the frame in clause 3.2, and the shortest frame and the gap in table 4A-2.
inline constexpr std::uint32_t kEthernetHeader_B = 14;
inline constexpr std::uint32_t kVlanTag_B = 4;
inline constexpr std::uint32_t kShortestFrame_B = 60;  // without the FCS
inline constexpr std::uint32_t kFcs_B = 4;
inline constexpr std::uint32_t kPreamble_B = 8;  // with the start frame delimiter
inline constexpr std::uint32_t kFrameGap_B = 12;
/// The bytes of the line that a frame takes besides its own.
inline constexpr std::uint32_t kFraming_B = kPreamble_B + kFcs_B + kFrameGap_B;

inline constexpr std::uint16_t kEtherTypeIpv4 = 0x0800;
inline constexpr std::uint16_t kEtherTypeIpv6 = 0x86DD;
inline constexpr std::uint16_t kEtherTypeVlan = 0x8100;
inline constexpr std::uint16_t kEtherTypeMacControl = 0x8808;

inline constexpr std::uint64_t kBroadcastAddress = 0xFFFF'FFFF'FFFF;

// The fields of a frame's header (IEEE 802.3 3.2.4 to 3.2.6).
inline std::uint64_t destination_of(ConstBytes frame) { return boost::endian::load_big_u48(frame.data()); }
inline std::uint64_t source_of(ConstBytes frame) { return destination_of(frame.subspan(sizeof(MacAddress))); }
inline std::uint16_t ether_type(ConstBytes frame) { return FieldReader(frame.subspan(12)).u16(); }

/// Classes 0 to 7 are the priorities of PFC. Class 8 is the whole link, paused as in IEEE 802.3 Annex 31B.
inline constexpr unsigned kGlobalPauseClass = 8;
inline constexpr unsigned kPauseClasses = 9;
inline constexpr std::uint16_t kGlobalPauseMask = 1U << kGlobalPauseClass;
/// A pause quantum is 512 bit times (IEEE 802.3 31B.2).
inline constexpr std::int64_t kPauseQuantum_B = 64;

struct PauseFrame {
  /// A bit for each class that the frame speaks of: priorities, or the global class alone.
  std::uint16_t classes = 0;
  /// The length of each class's pause. Zero resumes the class.
  std::array<std::uint16_t, kPauseClasses> quanta{};
};

/// Clears a frame of kShortestFrame_B bytes, and writes it up to its MAC control opcode.
FieldWriter begin_control_frame(const MacAddress& source, Bytes frame);
bool is_control_frame(ConstBytes frame);

/// Fills a frame of kShortestFrame_B bytes.
void build_pause_frame(const PauseFrame& pause, const MacAddress& source, Bytes frame);
std::optional<PauseFrame> parse_pause_frame(ConstBytes frame);

}  // namespace nicsim::proto
