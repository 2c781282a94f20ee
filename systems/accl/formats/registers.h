#pragma once

#include <array>
#include <cstdint>

#include "sim/address.h"
#include "sim/register_spec.h"
#include "systems/accl/formats/plan.h"

// The collective engine. The host names its peers once. For each call it writes the buffers and then CALL, and the
// engine writes a Return to host memory.

namespace nicsim::proto::accl_registers {

using sim::read_only;
using sim::RegisterSpec;

inline constexpr sim::AddressRange kRange{0x3'0000, 0x1000};
/// The card's memory, as both programs and the NIC's core address it. It is not translated.
inline constexpr sim::AddressRange kCardMemory{0xA350'0000'0000'0000, std::uint64_t{4} << 30U};

/// After any but `ok`, the engine gives every call that status until the NIC is reset.
enum class Status : std::uint8_t { ok, bad_call, protection_error, memory_error, network_error, mismatch };
inline constexpr auto kStatusNames = std::to_array<std::string_view>(
    {"no error", "a call or a peer that the engine cannot take", "a buffer outside its region", "a failed DMA",
     "a failed connection", "a peer that made another call"});

struct Return {
  /// The calls so far, with this one.
  std::uint32_t count = 0;
  std::uint32_t status = 0;
};

inline constexpr RegisterSpec kUsesTcp = read_only({"USES_TCP", 0x00, "0 if the peers are reached over RoCE"});
inline constexpr RegisterSpec kEagerLimit = read_only({"EAGER_LIMIT", 0x04, "The longest eager message"});
inline constexpr RegisterSpec kRxBuffers = read_only({"RX_BUFFERS", 0x08, "Eager buffers for each peer"});
inline constexpr RegisterSpec kRxBufferSize = read_only({"RX_BUFFER_SIZE", 0x0C, "The bytes of an eager buffer"});
inline constexpr RegisterSpec kSegment = read_only({"SEGMENT", 0x10, "The bytes of one rendezvous"});
inline constexpr RegisterSpec kWindow = read_only({"WINDOW", 0x14, "Steps that may be open"});
inline constexpr RegisterSpec kConnected = read_only({"CONNECTED", 0x18, "The peers that can be reached"});
inline constexpr RegisterSpec kStatus = read_only({"STATUS", 0x1C, "The first error"});
inline constexpr RegisterSpec kUnfinished =
    read_only({"UNFINISHED", 0x24, "Messages and chunks that RoCE has no ACK for, or that TCP has not taken"});

inline constexpr RegisterSpec kGroup{"GROUP", 0x20, "[15:0] rank, [31:16] ranks"};
inline constexpr RegisterSpec kPeer{"PEER", 0x28, "[31:0] handle, [47:32] rank: its QP, or its IPv4 address", 8};
inline constexpr RegisterSpec kReturn{"RETURN", 0x30, "The bus address of the Return", 8};
inline constexpr RegisterSpec kScratch{"SCRATCH", 0x38, "Where operands from peers may land", 8};
inline constexpr RegisterSpec kScratchKey{"SCRATCH_KEY", 0x40, "The key of SCRATCH's region"};

inline constexpr RegisterSpec kSource{"SOURCE", 0x48, "The virtual address of the operand", 8};
inline constexpr RegisterSpec kResult{"RESULT", 0x50, "The result's address; it must not overlap SOURCE", 8};
inline constexpr RegisterSpec kKeys{"KEYS", 0x58, "[31:0] source, [63:32] result", 8};
inline constexpr RegisterSpec kCall{
    "CALL", 0x60, "[7:0] collective, [9:8] algorithm, [31:16] root, [63:32] size: begins a call. One runs at a time",
    8};

constexpr std::uint64_t encode(const accl::Call& call) {
  return static_cast<std::uint64_t>(call.collective) | static_cast<std::uint64_t>(call.algorithm) << 8U |
         std::uint64_t{call.root} << 16U | std::uint64_t{call.size_B} << 32U;
}

constexpr accl::Call decode(std::uint64_t word) {
  return {static_cast<accl::Collective>(word & 0xFFU), static_cast<accl::Algorithm>(word >> 8U & 3U),
          static_cast<std::uint16_t>(word >> 16U), static_cast<std::uint32_t>(word >> 32U)};
}

}  // namespace nicsim::proto::accl_registers
