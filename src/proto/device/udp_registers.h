#pragma once

#include <cstdint>

#include "sim/register_spec.h"

// The NIC's UDP path: a generator, and input channels that are written to rings, as in NaNet. IPv4 only.

namespace nicsim::proto::udp_registers {

using sim::RegisterSpec;

inline constexpr unsigned kChannels = 16;
/// Channel n has this port plus n, at both ends.
inline constexpr std::uint16_t kFirstPort = 50000;

enum class Mode : std::uint8_t { off, count, reflect, rings };

inline constexpr RegisterSpec kMode{
    "UDP_MODE", 0x4000,
    "[1:0] mode: received datagrams are 0 dropped, 1 checked and counted, 2 sent back, 3 written to rings"};
inline constexpr RegisterSpec kLocalIp{"UDP_LOCAL_IP", 0x4004, "The NIC's IPv4 address, as a big-endian number"};
inline constexpr RegisterSpec kRemoteIp{"UDP_REMOTE_IP", 0x4008, "The far end's IPv4 address, as a big-endian number"};
inline constexpr RegisterSpec kLocalMac{"UDP_LOCAL_MAC", 0x4010, "[47:0] address: the NIC's, as a big-endian number",
                                        8};
inline constexpr RegisterSpec kRemoteMac{"UDP_REMOTE_MAC", 0x4018,
                                         "[47:0] address: the far end's, as a big-endian number", 8};

inline constexpr RegisterSpec kSize{"UDP_SIZE", 0x4020,
                                    "Bytes of payload that the generator sends, and that a slot holds"};
inline constexpr RegisterSpec kCount{"UDP_COUNT", 0x4024, "Datagrams to send on each channel"};
inline constexpr RegisterSpec kPeriod{
    "UDP_PERIOD", 0x4028,
    "The period, in fs, in which each channel sends once at a random moment; 0 sends without pause", 8};
inline constexpr RegisterSpec kSeed{"UDP_SEED", 0x4030, "Seed of the moments at which channels send", 8};
inline constexpr RegisterSpec kStart{"UDP_START", 0x4038,
                                     "[4:0] channels: a write starts the generator on that many channels; 0 stops it"};
inline constexpr RegisterSpec kSentAt =
    sim::read_only({"UDP_SENT_AT", 0x4040, "When the generator made its last datagram, in fs", 8});
inline constexpr RegisterSpec kSent =
    sim::read_only({"UDP_SENT", 0x4048, "Datagrams that the generator has made since UDP_MODE was written"});

inline constexpr RegisterSpec kReceived =
    sim::read_only({"UDP_RECEIVED", 0x4050, "Datagrams received since UDP_MODE was written"});
inline constexpr RegisterSpec kWrong =
    sim::read_only({"UDP_WRONG", 0x4054, "Received datagrams that failed the check"});
inline constexpr RegisterSpec kFirstAt =
    sim::read_only({"UDP_FIRST_AT", 0x4058, "When the first datagram came, in fs", 8});
inline constexpr RegisterSpec kLastAt =
    sim::read_only({"UDP_LAST_AT", 0x4060, "When the last datagram came, in fs", 8});
inline constexpr RegisterSpec kDropped =
    sim::read_only({"UDP_DROPPED", 0x4068, "Received datagrams that found no room, or whose DMA failed"});

inline constexpr RegisterSpec kSlots{"UDP_SLOTS", 0x4070, "Slots in each ring"};
inline constexpr RegisterSpec kStatus{
    "UDP_STATUS", 0x4078, "Bus address of a word for each channel, which gets its count of filled slots", 8};
inline constexpr RegisterSpec kInterrupt{"UDP_INTERRUPT", 0x4080, "Where the interrupt message is written", 8};
inline constexpr RegisterSpec kArm{
    "UDP_ARM", 0x4088, "Asks for one interrupt when the total of filled slots in all rings differs from this count"};
inline constexpr std::uint32_t kChannelStride_B = 16;
constexpr RegisterSpec ring(unsigned channel) {
  return {"UDP_RING", 0x4100 + (kChannelStride_B * channel), "Virtual address of a channel's ring", 8};
}
constexpr RegisterSpec consumed(unsigned channel) {
  return {"UDP_CONSUMED", 0x4108 + (kChannelStride_B * channel),
          "The count of a channel's slots that software is done with"};
}

/// A slot is this, then the payload, and is whole cache lines.
struct SlotHeader {
  std::uint64_t arrived_fs;
  std::uint32_t length_B;
  /// Counts the slots of its ring.
  std::uint32_t index;
};
constexpr std::uint32_t slot_B(std::uint32_t payload_B) {
  return (payload_B + std::uint32_t{sizeof(SlotHeader)} + 63) / 64 * 64;
}

/// The salt of `sim::fill_pattern` for what the generator sends.
constexpr std::uint64_t salt_of(unsigned channel, std::uint32_t datagram) {
  return (std::uint64_t{datagram} * kChannels + channel) << 16U;
}

}  // namespace nicsim::proto::udp_registers
