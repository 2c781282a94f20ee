#pragma once

#include "sim/address.h"
#include "sim/register_spec.h"

// The TCP engine, and the logic that measures it.

namespace nicsim::proto::tcp_registers {

using sim::read_only;
using sim::RegisterSpec;

inline constexpr sim::AddressRange kEngineRange{0x2'0000, 0x1000};

inline constexpr RegisterSpec kMac{"MAC", 0x00, "[47:0] address", 8};
inline constexpr RegisterSpec kIp{"IP", 0x08, "The engine's IPv4 address; it is silent while this is 0"};

inline constexpr sim::AddressRange kBenchRange{0x2'1000, 0x1000};

enum class Command : std::uint8_t { listen = 1, listen_and_echo, open, send, close, stop };

inline constexpr RegisterSpec kPeer{"PEER", 0x00, "The IPv4 address to open connections to"};
inline constexpr RegisterSpec kFirstPort{"FIRST_PORT", 0x04, "Each connection has a port of its own, from this on"};
inline constexpr RegisterSpec kConnections{"CONNECTIONS", 0x08, "Connections to open or to listen for"};
inline constexpr RegisterSpec kRequests{"REQUESTS", 0x0C, "Transfers that may be open on each user bus"};
inline constexpr RegisterSpec kSize{"SIZE", 0x10, "Bytes in a message"};
inline constexpr RegisterSpec kCount{"COUNT", 0x14, "Messages that a send gives each connection"};
inline constexpr RegisterSpec kSeed{"SEED", 0x18, "The seed of the data's pattern", 8};
inline constexpr RegisterSpec kCommand{
    "COMMAND", 0x20, "1 listen, 2 listen and echo, 3 open, 4 send, 5 close, 6 begin no more messages"};
inline constexpr RegisterSpec kOpened = read_only({"OPENED", 0x24, "Connections that have opened"});
inline constexpr RegisterSpec kClosed = read_only({"CLOSED", 0x28, "Connections that have closed"});
inline constexpr RegisterSpec kFailure =
    read_only({"FAILURE", 0x2C, "The first: 1 refused, 2 reset, 3 timed out, 4 wrong data, 5 no session or port"});
inline constexpr RegisterSpec kReceived = read_only({"RECEIVED", 0x30, "Bytes received and checked", 8});
inline constexpr RegisterSpec kSentAt = read_only({"SENT_AT", 0x38, "When the last send began, in fs", 8});
inline constexpr RegisterSpec kLastAt = read_only({"LAST_AT", 0x40, "When the last byte came", 8});
inline constexpr RegisterSpec kMessages =
    read_only({"MESSAGES", 0x48, "Messages of the last send on all connections, less those that a stop took back", 8});

/// Further values of FAILURE, after those of `Ending`.
inline constexpr std::uint32_t kWrongData = 4, kNoSession = 5;

}  // namespace nicsim::proto::tcp_registers
