#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "proto/transport/qp_attributes.h"
#include "proto/wire/packet.h"
#include "sim/address.h"
#include "sim/register_spec.h"

// The programming interface of the RoCE engine. Software sets up an object by writing one of the
// argument structs below to the ARGUMENT registers, then its command to COMMAND.

namespace nicsim::proto::nic_registers {

using sim::RegisterSpec;

// The parts of BAR 0.
inline constexpr sim::AddressRange kEngineRange{0x80'0000, 0x80'0000};
inline constexpr sim::AddressRange kControlRange{0x1000, 0x1000};
inline constexpr sim::AddressRange kTlbRange{0x4000, 0x1000};
inline constexpr sim::AddressRange kAtsRange{0x5000, 0x1000};
inline constexpr sim::AddressRange kCmacRange{0x8000, 0x2000};
inline constexpr std::uint64_t kBar_B = 0x100'0000;

inline constexpr RegisterSpec kIdentity =
    sim::read_only({"IDENTITY", 0x000, "The letters NICS in ASCII", 4, 0x5343494E});
inline constexpr RegisterSpec kMaxReads =
    sim::read_only({"MAX_READS", 0x004, "READs and atomics that a QP may have in flight"});
inline constexpr RegisterSpec kPauseClasses{"PAUSE_CLASSES", 0x008,
                                            "[8:0] classes: the pauses to ask for when the receive buffer fills"};
inline constexpr RegisterSpec kPriority{"PRIORITY", 0x00C, "The priority whose pause stops the transmitter"};

inline constexpr RegisterSpec kEnable{"ENABLE", 0x01C,
                                      "[0] on: the engine takes commands. A NIC without firmware sets this bit itself"};
inline constexpr RegisterSpec kCommand =
    sim::enabled_by(kEnable, {"COMMAND", 0x010, "A write carries out that command on the ARGUMENT words"});
inline constexpr RegisterSpec kResult =
    sim::read_only({"RESULT", 0x014, "The result of the last command; all ones if it was refused"});
inline constexpr RegisterSpec kPushSize =
    sim::read_only({"PUSH_SIZE", 0x018, "Bytes in the longest request that a doorbell should carry with it"});
inline constexpr std::uint32_t kRefused = 0xFFFFFFFF;
inline constexpr unsigned kArgumentWords = 10;
constexpr RegisterSpec argument(unsigned word) {
  return {"ARGUMENT", 0x040 + (8 * word), "The arguments of the next command", 8};
}

inline constexpr RegisterSpec kMsixAddress{"MSIX_ADDRESS", 0x100, "Where the interrupt message is written", 8};
inline constexpr RegisterSpec kMsixData{"MSIX_DATA", 0x108, "The data of the interrupt message"};
inline constexpr RegisterSpec kMsixControl{"MSIX_CONTROL", 0x10C, "[0] masked", 4, 1};
inline constexpr RegisterSpec kModerationCount{"MODERATION_COUNT", 0x110,
                                               "The NIC interrupts as soon as this many events wait", 4, 1};
inline constexpr RegisterSpec kModerationTime{"MODERATION_TIME", 0x114,
                                              "The longest that an event waits for its interrupt, in ns"};

// The counts of doorbells wrap.
inline constexpr RegisterSpec kSendDoorbell{"SEND_DOORBELL", 0x1000, "[31:0] count: the blocks posted. [63:32] QP", 8};
inline constexpr RegisterSpec kReceiveDoorbell{"RECEIVE_DOORBELL", 0x1008,
                                               "[31:0] count: the requests posted. [63:32] queue", 8};
inline constexpr RegisterSpec kCqDoorbell{"CQ_DOORBELL", 0x1010, "[31:0] count: the entries consumed. [63:32] CQ", 8};
inline constexpr RegisterSpec kCqArm{"CQ_ARM", 0x1018, "Acts as CQ_DOORBELL, and asks for an event at the next entry",
                                     8};
inline constexpr RegisterSpec kCqArmSolicited{
    "CQ_ARM_SOLICITED", 0x1020, "Acts as CQ_ARM, but only a solicited or failed entry gives the event", 8};

// Only in a NIC with firmware, which sees each event but those of completions before the host does.
inline constexpr RegisterSpec kEvent =
    sim::read_only({"EVENT", 0x3000, "[0] valid, [15:8] kind: an EVENT_IS_ constant, for the oldest event"});
inline constexpr RegisterSpec kEventSource =
    sim::read_only({"EVENT_SOURCE", 0x3004, "The event's QP, CQ or shared receive queue"});
inline constexpr RegisterSpec kEventAddress =
    sim::read_only({"EVENT_ADDRESS", 0x3008, "The address that a DMA could not reach, if that caused the event", 8});
inline constexpr RegisterSpec kEventVerdict{
    "EVENT_VERDICT", 0x3010, "[0] forward: the host gets the event. Any write moves on to the next event"};

// With nic.firmware.sees_packets, each packet with payload waits for a verdict.
inline constexpr RegisterSpec kPacket = sim::read_only(
    {"PACKET", 0x3020,
     "[0] valid, [15:8] opcode, [31:16] length: bytes of payload. It shows the oldest packet that waits"});
inline constexpr RegisterSpec kPacketQp = sim::read_only({"PACKET_QP", 0x3024, "The packet's QP"});
inline constexpr RegisterSpec kPacketPsn = sim::read_only({"PACKET_PSN", 0x3028, "The packet's PSN"});
inline constexpr RegisterSpec kPacketKey = sim::read_only({"PACKET_KEY", 0x302C, "The packet's R_Key, if any"});
inline constexpr RegisterSpec kPacketAddress =
    sim::read_only({"PACKET_ADDRESS", 0x3030, "The packet's virtual address, if any", 8});
inline constexpr RegisterSpec kPacketVerdict{"PACKET_VERDICT", 0x3038, "[0] accept: a write of 0 drops the packet"};

/// One block of 64 B for each QP. A write there is a doorbell for one more block, and carries that block.
inline constexpr sim::AddressRange kPushRange{0x40'0000, 0x40'0000};

constexpr std::uint64_t doorbell(std::uint32_t queue, std::uint32_t count) {
  return std::uint64_t{queue} << 32U | count;
}

/// QP 0 and QP 1 have special meanings in InfiniBand. Linux also keeps the next few.
inline constexpr std::uint32_t kFirstQp = 17;
inline constexpr std::uint32_t kMostQps = 65536;

/// The host memory that the driver gives the NIC for each QP and each region.
inline constexpr std::uint32_t kQpContext_B = 512;
inline constexpr std::uint32_t kRegionContext_B = 64;

enum class CqNumber : std::uint32_t {};
enum class ReceiveQueueNumber : std::uint32_t {};
/// The first CQ that is created takes the NIC's events.
inline constexpr CqNumber kEventQueue{0};

enum class Command : std::uint8_t {
  create_cq = 1,
  create_receive_queue,
  set_receive_limit,
  create_qp,
  modify_qp,
  query_qp,
  add_path,
  add_region,
  remove_region,
  set_management_qp,
};

/// Each `create` and `add_path` gives the number of the new object. Depths are powers of two.
struct CreateCq {
  static constexpr Command kCommand = Command::create_cq;
  sim::BusAddress ring;
  std::uint32_t depth;
  std::uint32_t first_index;
};

struct CreateReceiveQueue {
  static constexpr Command kCommand = Command::create_receive_queue;
  sim::BusAddress ring;
  std::uint32_t depth;
  std::uint32_t stride_B;
  std::uint32_t first_index;
  std::uint32_t is_shared;
};

/// Asks for one event when a shared receive queue holds fewer than `limit` requests.
struct SetReceiveLimit {
  static constexpr Command kCommand = Command::set_receive_limit;
  ReceiveQueueNumber queue;
  std::uint32_t limit;
};

struct CreateQp {
  static constexpr Command kCommand = Command::create_qp;
  sim::BusAddress context;
  sim::BusAddress send_ring;
  std::uint32_t send_blocks;
  std::uint32_t first_index;
  ReceiveQueueNumber receive_queue;
  CqNumber send_cq;
  CqNumber receive_cq;
  ProtectionDomain domain;
  Service service;
};

/// Refused if the QP has left the state `from`, unless it is going to RESET or ERR.
struct ModifyQp {
  static constexpr Command kCommand = Command::modify_qp;
  QpNumber qp;
  QpState from;
  QpAttributes attributes;
};

/// Gives the QP's state.
struct QueryQp {
  static constexpr Command kCommand = Command::query_qp;
  QpNumber qp;
};

struct AddPath {
  static constexpr Command kCommand = Command::add_path;
  Route route;
};

struct AddRegion {
  static constexpr Command kCommand = Command::add_region;
  sim::BusAddress context;
  Key key;
  Region region;
};

struct RemoveRegion {
  static constexpr Command kCommand = Command::remove_region;
  Key key;
};

/// Makes a UD QP the one that the network knows as QP 1.
struct SetManagementQp {
  static constexpr Command kCommand = Command::set_management_qp;
  QpNumber qp;
};

using Arguments = std::array<std::uint64_t, kArgumentWords>;

template <class T>
concept CommandArguments =
    std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Arguments) && requires { T::kCommand; };

}  // namespace nicsim::proto::nic_registers
