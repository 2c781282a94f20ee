#pragma once

#include <array>
#include <cstdint>

#include "sim/register_spec.h"

// The AXI4-Lite registers of AMD's UltraScale+ 100G Ethernet subsystem, core v3.1 (PG203), at the
// offsets that Xilinx's open-nic-driver uses.

namespace nicsim::proto::cmac_registers {

using sim::RegisterSpec;

inline constexpr RegisterSpec kTransceiverReset{"GT_RESET_REG", 0x0000,
                                                "[0] reset: resets the transceivers, and clears itself"};

inline constexpr RegisterSpec kReset{
    "RESET_REG", 0x0004, "[9:0] RX lanes, [28] auto negotiation, [30] RX, [31] TX: held in reset while set"};
inline constexpr std::uint32_t kResetRxLanes = 0x3FF;
inline constexpr std::uint32_t kResetRx = 1U << 30U;
inline constexpr std::uint32_t kResetTx = 1U << 31U;

inline constexpr RegisterSpec kTxConfig{"CONFIGURATION_TX_REG1", 0x000C,
                                        "[0] enable, [3] send local fault, [4] send remote fault, [5] send idle"};
inline constexpr RegisterSpec kRxConfig{"CONFIGURATION_RX_REG1", 0x0014, "[0] enable, [7] force resync"};
inline constexpr std::uint32_t kEnable = 1U << 0U;
inline constexpr std::uint32_t kSendLocalFault = 1U << 3U;
inline constexpr std::uint32_t kSendRemoteFault = 1U << 4U;
inline constexpr std::uint32_t kSendIdle = 1U << 5U;
inline constexpr std::uint32_t kForceResync = 1U << 7U;

inline constexpr RegisterSpec kCoreMode =
    sim::read_only({"CORE_MODE_REG", 0x0020, "[1:0] mode: 0 for CAUI-10, otherwise 1"});
inline constexpr RegisterSpec kCoreVersion =
    sim::read_only({"CORE_VERSION_REG", 0x0024, "[15:8] major, [7:0] minor", 4, 0x0301});

inline constexpr RegisterSpec kTxFlowControl{"CONFIGURATION_TX_FLOW_CONTROL_CONTROL_REG1", 0x0030,
                                             "[8:0] classes: the classes that the MAC may send pause frames for"};

/// Five words hold nine 16-bit values: priorities 0 to 7, then the global class.
inline constexpr unsigned kPauseWords = 5;
inline constexpr RegisterSpec kPauseRefresh{
    "CONFIGURATION_TX_FLOW_CONTROL_REFRESH_REG", 0x0034,
    "Quanta after which a pause is sent again, if it is still needed; 0 for never"};
inline constexpr RegisterSpec kPauseQuanta{"CONFIGURATION_TX_FLOW_CONTROL_QUANTA_REG", 0x0048,
                                           "Quanta that a pause frame asks for"};

inline constexpr RegisterSpec kRxFlowControl{
    "CONFIGURATION_RX_FLOW_CONTROL_CONTROL_REG1", 0x0084,
    "[8:0] classes: the classes whose pauses the MAC obeys. [10] global control, [11] priority control, [23:15] "
    "acknowledge: "
    "stored only. [12] global pause, [13] priority pause: such frames are taken"};
inline constexpr std::uint32_t kTakeGlobalPause = 1U << 12U;
inline constexpr std::uint32_t kTakePriorityPause = 1U << 13U;
inline constexpr RegisterSpec kRxFlowChecks{"CONFIGURATION_RX_FLOW_CONTROL_CONTROL_REG2", 0x0088,
                                            "Stored only: address, EtherType and opcode are always checked"};

inline constexpr RegisterSpec kLoopback{"GT_LOOPBACK_REG", 0x0090, "[0] enable: near-end loopback"};
inline constexpr RegisterSpec kUser{"USER_REG0", 0x00CC, "Free for software"};

inline constexpr RegisterSpec kTxStatus = sim::read_only({"STAT_TX_STATUS_REG", 0x0200, "[0] local fault"});
inline constexpr RegisterSpec kRxStatus =
    sim::read_only({"STAT_RX_STATUS_REG", 0x0204,
                    "[0] status, [1] aligned: latch low. [5] remote fault, [6] local fault, [7] internal local fault, "
                    "[8] received local fault: latch high. A read re-arms them"});
inline constexpr std::uint32_t kStatusOk = 1U << 0U;
inline constexpr std::uint32_t kAligned = 1U << 1U;
inline constexpr std::uint32_t kRemoteFault = 1U << 5U;
inline constexpr std::uint32_t kLocalFault = 1U << 6U;
inline constexpr std::uint32_t kInternalLocalFault = 1U << 7U;
inline constexpr std::uint32_t kReceivedLocalFault = 1U << 8U;
inline constexpr RegisterSpec kBlockLock =
    sim::read_only({"STAT_RX_BLOCK_LOCK_REG", 0x020C, "[19:0] lanes: a 1 for each lane with block lock"});
inline constexpr RegisterSpec kLaneSync =
    sim::read_only({"STAT_RX_LANE_SYNC_REG", 0x0210, "[19:0] lanes: a 1 for each synchronised lane"});

inline constexpr RegisterSpec kTick{
    "TICK_REG", 0x02B0, "[0] tick: latches the counts since the last tick into the counters, and clears itself"};

inline constexpr RegisterSpec kFecMode{"RSFEC_CONFIG_INDICATION_CORRECTION", 0x1000,
                                       "[0] correction, [1] indication, [2] IEEE indication mode"};
inline constexpr std::uint32_t kFecCorrection = 1U << 0U;
inline constexpr std::uint32_t kFecIndication = 1U << 1U;
inline constexpr std::uint32_t kFecIeeeIndication = 1U << 2U;
inline constexpr RegisterSpec kFecEnable{"RSFEC_CONFIG_ENABLE", 0x107C, "[0] RX, [1] TX"};
inline constexpr std::uint32_t kFecRx = 1U << 0U;
inline constexpr std::uint32_t kFecTx = 1U << 1U;

/// Counters have 48 bits: the low 32 at their offset, and the rest in the next word.
inline constexpr std::uint32_t kCycleCount = 0x02B8;
inline constexpr std::uint32_t kTxCounters = 0x0500;
inline constexpr std::uint32_t kRxCounters = 0x0608;
inline constexpr std::uint32_t kFecUncorrectedCount = 0x1010;

/// Offsets from kTxCounters and kRxCounters.
enum FrameCounter : std::uint16_t {
  kPackets = 0x00,
  kGoodPackets = 0x08,
  kBytes = 0x10,
  kGoodBytes = 0x18,
  kFirstSizeBin = 0x20,
  kLarge = 0x80,
  kSmall = 0x88,
  kRxUndersize = 0x90,
  kRxOversize = 0xA0,
  kRxTooLong = 0xA8,
  kBadFcs = 0xB8,
  kRxPacketBadFcs = 0xC0,
  kUnicast = 0xD0,
  kMulticast = 0xD8,
  kBroadcast = 0xE0,
  kVlan = 0xE8,
  kPause = 0xF0,
  kPriorityPause = 0xF8,
  kRxTruncated = 0x108,
};

/// The longest frame of each size bin, with its FCS.
inline constexpr std::array<std::uint32_t, 12> kSizeBins_B = {64,   127,  255,  511,  1023, 1518,
                                                              1522, 1548, 2047, 4095, 8191, 9215};

/// Word `index` of a register that spans several.
constexpr RegisterSpec word(const RegisterSpec& first, unsigned index) { return first.moved(4 * index); }

}  // namespace nicsim::proto::cmac_registers
