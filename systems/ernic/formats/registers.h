#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstdint>
#include <string_view>
#include <utility>

#include "proto/transport/work.h"
#include "sim/address.h"
#include "sim/register_spec.h"
#include "sim/units.h"

// AMD's ERNIC v3.1, as the RecoNIC and mlir-air libraries program it. docs/systems/ernic.md says what had to be chosen.

namespace nicsim::proto::ernic {

using sim::read_only;
using sim::RegisterSpec;

// The parts of the BAR. The first two are where RecoNIC has them.
inline constexpr sim::AddressRange kWindowRange{0x1'6420, 0x100};
inline constexpr sim::AddressRange kCoreRange{0x4'0000, 0x3'0100};
inline constexpr sim::AddressRange kCardWindow{4 * sim::kGiB, 4 * sim::kGiB};
inline constexpr std::uint64_t kBar_B = 8 * sim::kGiB;

/// Card memory, as the core addresses it.
inline constexpr sim::AddressRange kCardMemory{0xA350'0000'0000'0000, kCardWindow.size_B};

inline constexpr unsigned kFirstQp = 2;
inline constexpr unsigned kMostQps = 255;
inline constexpr unsigned kRegions = 256;
inline constexpr unsigned kOutstanding = 16;
inline constexpr std::uint32_t kLongestTransfer_B = 8 * sim::kMiB;

// Host windows. Bits 39:37 of an address choose one.
inline constexpr unsigned kWindows = 8;
inline constexpr unsigned kWindowBits = 37;
inline constexpr std::uint32_t kWindowStride_B = 0x20;
inline constexpr RegisterSpec kWindowAddress{"ADDRESS", 0x00, "The bus address of the window's first byte", 8};
inline constexpr RegisterSpec kWindowControl{"CONTROL", 0x10, "Anything but 0 turns the window on"};
inline constexpr auto kWindowRegisters = std::to_array<RegisterSpec>({kWindowAddress,
                                                                      {"PASID", 0x08, "Stored only"},
                                                                      {"FUNCTION", 0x0C, "Stored only"},
                                                                      kWindowControl,
                                                                      {"RESERVED", 0x14, "Stored only"}});

inline constexpr std::uint32_t kEntryStride_B = 0x100;

/// Two registers of 32 bits that hold one address.
struct AddressRegisters {
  RegisterSpec low, high;
};

// Entry 0 of the table of regions.
inline constexpr RegisterSpec kRegionDomain{"PDPDNUM", 0x00, "[23:0] PD"};
inline constexpr RegisterSpec kRegionStartLow{"VIRTADDRLSB", 0x04, "The region's virtual address"};
inline constexpr RegisterSpec kRegionStartHigh{"VIRTADDRMSB", 0x08, "The upper half of VIRTADDRLSB"};
inline constexpr RegisterSpec kRegionBaseLow{"BUFBASEADDRLSB", 0x0C, "The region's bus address"};
inline constexpr RegisterSpec kRegionBaseHigh{"BUFBASEADDRMSB", 0x10, "The upper half of BUFBASEADDRLSB"};
inline constexpr RegisterSpec kRegionKey{"BUFRKEY", 0x14,
                                         "[7:0] key: the R_Key is the entry's number times 256, plus this"};
inline constexpr RegisterSpec kRegionLength{"WRRDBUFLEN", 0x18, "The low 32 bits of its length"};
inline constexpr RegisterSpec kRegionAccess{"ACCESSDESC", 0x1C,
                                            "[3:0] access: 0 READ, 1 WRITE, 2 both. [31:16] length: bits 47 to 32"};
inline constexpr std::array kRegionRegisters = {kRegionDomain,   kRegionStartLow, kRegionStartHigh, kRegionBaseLow,
                                                kRegionBaseHigh, kRegionKey,      kRegionLength,    kRegionAccess};

// Global registers.
inline constexpr RegisterSpec kConfig{"XRNICCONF", 0x2'0000,
                                      "[0] enable, [4:3] ACK policy: stored only. [5] log all, [15:8] QPs: the highest "
                                      "number in use. [31:16] source port"};
inline constexpr std::uint32_t kEnable = 1U << 0U;
inline constexpr std::uint32_t kLogAll = 1U << 5U;
inline constexpr RegisterSpec kAdvanced{"XRNICADCONF", 0x2'0004,
                                        "[0] override: STATRQPIDB can be written. [2] retry not fatal, [19:16] timer "
                                        "base, [31:24] override QP: stored only"};
inline constexpr RegisterSpec kMacLow{"MACXADDLSB", 0x2'0010,
                                      "Bytes 2 to 5 of the MAC address, as a big-endian number"};
inline constexpr RegisterSpec kMacHigh{"MACXADDMSB", 0x2'0014, "[15:0] bytes: 0 and 1"};
inline constexpr RegisterSpec kIpv6{"IPV6XADD", 0x2'0020,
                                    "The IPv6 address, as four big-endian numbers in the order of the wire"};
inline constexpr RegisterSpec kIpv4{"IPV4XADD", 0x2'0070, "The IPv4 address, as a big-endian number"};

/// A log in memory.
struct LogRegisters : AddressRegisters {
  RegisterSpec size, write_index;
};
inline constexpr LogRegisters kErrorBuffer{
    {{"ERRBUFBA", 0x2'0060, "The log of rejected packets: a syndrome word, then the frame's first bytes"},
     {"ERRBUFBAMSB", 0x2'0064, "The upper half of ERRBUFBA"}},
    {"ERRBUFSZ", 0x2'0068, "[15:0] entries, [31:16] entry size"},
    read_only({"ERRBUFWPTR", 0x2'006C, "The entry that is written next"})};
inline constexpr LogRegisters kFatalRing{
    {{"IPKTERRQBA", 0x2'0088, "The ring of QPs that have turned fatal, with 8 B for each"},
     {"IPKTERRQBAMSB", 0x2'008C, "The upper half of IPKTERRQBA"}},
    {"IPKTERRQSZ", 0x2'0090, "[15:0] entries"},
    read_only({"IPKTERRQWPTR", 0x2'0094, "The entry that is written next"})};
inline constexpr RegisterSpec kResponseErrorsLow{"RESPERRPKTBA", 0x2'00B0,
                                                 "The log of received NAKs, with 8 B for each"};
inline constexpr RegisterSpec kResponseErrorsHigh{"RESPERRPKTBAMSB", 0x2'00B4, "The upper half of RESPERRPKTBA"};
inline constexpr RegisterSpec kResponseErrorsSize{"RESPERRSZ", 0x2'00B8, "Bytes in the log of NAKs"};

/// Bits of a syndrome word.
enum class Syndrome : std::uint8_t {
  wrong_mac = 0,
  malformed = 8,
  wrong_icrc,
  unknown_qp,
  wrong_ip,
  fatal,
  wrong_partition
};

struct FatalEntry {
  /// An `ibv_wc_status`.
  std::uint16_t code;
  std::uint16_t qp;
  std::uint32_t zero;
};

struct ResponseError {
  std::uint16_t aeth_syndrome;
  std::uint16_t qp;
  std::uint32_t psn;
};

inline constexpr RegisterSpec kDataIn =
    read_only({"INSRRPKTCNT", 0x2'0100, "[15:0] SEND and WRITE, [31:16] READ responses: packets in"});
inline constexpr RegisterSpec kAcksIn = read_only({"INAMPKTCNT", 0x2'0104, "[15:0] ACKs"});
inline constexpr RegisterSpec kRequestsOut =
    read_only({"OUTIOPKTCNT", 0x2'0108, "[15:0] SEND, [31:16] READ and WRITE: WQEs processed"});
inline constexpr RegisterSpec kAcksOut = read_only({"OUTAMPKTCNT", 0x2'010C, "[15:0] ACKs"});
inline constexpr RegisterSpec kDroppedIn = read_only({"INALLDRPPKTCNT", 0x2'0130, "Packets rejected"});
inline constexpr RegisterSpec kNaksIn = read_only({"INNAKPKTCNT", 0x2'0134, "[15:0] NAKs"});
inline constexpr RegisterSpec kNaksOut = read_only({"OUTNAKPKTCNT", 0x2'0138, "[15:0] NAKs"});
inline constexpr RegisterSpec kResponsesOut = read_only({"OUTRDRSPPKTCNT", 0x2'017C, "READ response packets out"});
inline constexpr std::array kCounters = {kDataIn,    kAcksIn, kRequestsOut, kAcksOut,
                                         kDroppedIn, kNaksIn, kNaksOut,     kResponsesOut};
inline constexpr RegisterSpec kHandlerStatus =
    read_only({"RESPHNDSTS", 0x2'013C, "[16] drained: no QP in recovery has work outstanding"});

inline constexpr std::string_view kInterruptFields =
    "[0] rejected, [1] MAD, [2] bypass, [3] RNR NAK, [4] completion, [5] illegal WQE, [6] receive, [7] fatal, [8] CNP. "
    "Bits 1, 2 and 8 are never raised";
enum class Interrupt : std::uint8_t { rejected = 0, rnr_nak = 3, completion, illegal_wqe, receive, fatal };
constexpr std::uint32_t bit_of(Interrupt cause) { return 1U << static_cast<unsigned>(cause); }
inline constexpr RegisterSpec kInterruptEnable{"INTEN", 0x2'0180, kInterruptFields};
inline constexpr RegisterSpec kInterruptStatus{"INTSTS", 0x2'0184, "The bits of INTEN. A 1 clears each"};
inline constexpr unsigned kStatusWords = 8;
inline constexpr RegisterSpec kReceiveStatus{"RQINTSTS", 0x2'0190,
                                             "A bit for each QP that has received. A 1 clears each"};
inline constexpr RegisterSpec kCompletionStatus{"CQINTSTS", 0x2'01B0, "A bit for each QP that has a completion"};

/// The registers that have no effect in this model.
inline constexpr auto kInertRegisters = std::to_array<RegisterSpec>({
    {"DATBUFBA", 0x2'00A0, "Stored only: a retry fetches its data again"},
    {"DATBUFBAMSB", 0x2'00A4, "Stored only"},
    {"DATBUFSZ", 0x2'00A8, "Stored only"},
    {"RESPERRSZMSB", 0x2'00BC, "Stored only"},
    read_only({"LSTINPKT", 0x2'0110, "Reads 0"}),
    read_only({"LSTOUTPKT", 0x2'0114, "Reads 0"}),
    read_only({"ININVDUPCNT", 0x2'0118, "Reads 0"}),
    read_only({"INNCKPKTSTS", 0x2'011C, "Reads 0"}),
    read_only({"OUTRNRPKTSTS", 0x2'0120, "Reads 0"}),
    read_only({"WQEPROCSTS", 0x2'0124, "Reads 0"}),
    read_only({"QPMSTS", 0x2'012C, "Reads 0"}),
    read_only({"RETRYCNTSTS", 0x2'0140, "Reads 0"}),
    read_only({"INCNPPKTCNT", 0x2'0174, "Reads 0"}),
    read_only({"OUTCNPPKTCNT", 0x2'0178, "Reads 0"}),
});

// The registers of a QP, at the offsets that a QP 0 would have.
constexpr RegisterSpec of_qp(const RegisterSpec& spec, unsigned qp) { return spec.moved(kEntryStride_B * qp); }

inline constexpr RegisterSpec kQpConfig{
    "QPCONF", 0x2'0100,
    "[0] enable, [2] RQ interrupt, [3] CQ interrupt, [4] AXI doorbells: stored only. [5] write CQEs, [6] recovery: "
    "flushes the QP. [7] IPv6, "
    "[10:8] MTU: 256 B times 2 to this power. [31:16] RQ entry size: in units of 256 B"};
inline constexpr std::uint32_t kReceiveInterrupt = 1U << 2U;
inline constexpr std::uint32_t kCompletionInterrupt = 1U << 3U;
inline constexpr std::uint32_t kAxiDoorbells = 1U << 4U;
inline constexpr std::uint32_t kWritesCqes = 1U << 5U;
inline constexpr std::uint32_t kRecovery = 1U << 6U;
inline constexpr std::uint32_t kUsesIpv6 = 1U << 7U;
inline constexpr std::uint32_t kReceiveUnit_B = 256;
inline constexpr RegisterSpec kQpAdvanced{"QPADVCONF", 0x2'0104, "[7:0] traffic class, [15:8] TTL, [31:16] P_Key"};

inline constexpr AddressRegisters kReceiveBase{{"RQBA", 0x2'0108, "The receive buffers"},
                                               {"RQBAMSB", 0x2'01C0, "The upper half of RQBA"}};
inline constexpr AddressRegisters kSendBase{{"SQBA", 0x2'0110, "The send queue"},
                                            {"SQBAMSB", 0x2'01C8, "The upper half of SQBA"}};
inline constexpr AddressRegisters kCompletionBase{{"CQBA", 0x2'0118, "The completion queue"},
                                                  {"CQBAMSB", 0x2'01D0, "The upper half of CQBA"}};
inline constexpr AddressRegisters kReceiveWord{{"RQWPTRDBADD", 0x2'0120, "The word that gets STATRQPIDB; 0 for none"},
                                               {"RQWPTRDBADDMSB", 0x2'0124, "The upper half of RQWPTRDBADD"}};
inline constexpr AddressRegisters kCompletionWord{{"CQDBADD", 0x2'0128, "The word that gets CQHEAD; 0 for none"},
                                                  {"CQDBADDMSB", 0x2'012C, "The upper half of CQDBADD"}};
inline constexpr AddressRegisters kReceiveRecords{
    {"RQRECBA", 0x2'01E0, "Not in the real core: a record of 16 B for each receive buffer; 0 for none"},
    {"RQRECBAMSB", 0x2'01E4, "The upper half of RQRECBA"}};
inline constexpr std::array kQpAddresses = {kReceiveBase, kSendBase,       kCompletionBase,
                                            kReceiveWord, kCompletionWord, kReceiveRecords};
inline constexpr AddressRegisters kCurrentBuffer{
    read_only({"STATRQBUFCA", 0x2'0194, "The receive buffer that is filled next"}),
    read_only({"STATRQBUFCAMSB", 0x2'01D8, "The upper half of STATRQBUFCA"})};

inline constexpr RegisterSpec kCompletionHead{"CQHEAD", 0x2'0130,
                                              "[15:0] index: SQPI, less the WQEs that are not complete"};
inline constexpr RegisterSpec kReceiveDoorbell{
    "RQCI", 0x2'0134, "[15:0] index: the index of the receive buffers that software is done with"};
inline constexpr RegisterSpec kSendDoorbell{"SQPI", 0x2'0138, "[15:0] index: the index of the WQEs posted"};
inline constexpr RegisterSpec kDepths{"QDEPTH", 0x2'013C, "[15:0] SQ and CQ, [31:16] RQ"};
inline constexpr RegisterSpec kSendPsn{"SQPSN", 0x2'0140, "[23:0] PSN: the PSN of the next request"};
inline constexpr RegisterSpec kLastRequest{"LSTRQREQ", 0x2'0144,
                                           "[23:0] PSN: the last one received. [31:24] opcode: stored only"};
inline constexpr RegisterSpec kDestinationQp{"DESTQPCONF", 0x2'0148, "[23:0] QP"};
inline constexpr RegisterSpec kTimeouts{
    "TIMEOUTCONF", 0x2'014C,
    "[5:0] timeout: 4.096 us times 2 to this power; 0 for none. [10:8] retries, [13:11] RNR retries, [20:16] RNR timer",
    4, 0x000C'3F0E};
inline constexpr RegisterSpec kRemoteMacLow{"MACDESADDLSB", 0x2'0150, "The peer's MAC address"};
inline constexpr RegisterSpec kRemoteMacHigh{"MACDESADDMSB", 0x2'0154, "[15:0] bytes: 0 and 1"};
inline constexpr std::array<RegisterSpec, 4> kRemoteIp = {
    {{"IPDESADDR1", 0x2'0160, "The peer's IPv4 address, or the first word of its IPv6 address"},
     {"IPDESADDR2", 0x2'0164, "Word 2 of the peer's IPv6 address"},
     {"IPDESADDR3", 0x2'0168, "Word 3 of the peer's IPv6 address"},
     {"IPDESADDR4", 0x2'016C, "Word 4 of the peer's IPv6 address"}}};
inline constexpr RegisterSpec kDomain{"PD", 0x2'01B0, "[23:0] PD"};
/// A write to any of these changes the QP at once.
inline constexpr std::array kQpSettings = {kQpConfig,    kQpAdvanced,   kDepths,        kDestinationQp,
                                           kTimeouts,    kRemoteMacLow, kRemoteMacHigh, kRemoteIp[0],
                                           kRemoteIp[1], kRemoteIp[2],  kRemoteIp[3],   kDomain};

inline constexpr RegisterSpec kQpStatus = read_only({"STATQP", 0x2'0188,
                                                     "[0] fatal, [2] SQ full, [3] outstanding full, [9] SQ empty, [10] "
                                                     "outstanding empty, [22:16] syndrome: the last one received"});
inline constexpr std::uint32_t kFatal = 1U << 0U;
inline constexpr std::uint32_t kSendFull = 1U << 2U;
inline constexpr std::uint32_t kOutstandingFull = 1U << 3U;
inline constexpr std::uint32_t kSendEmpty = 1U << 9U;
inline constexpr std::uint32_t kOutstandingEmpty = 1U << 10U;
inline constexpr RegisterSpec kSendCount =
    read_only({"STATSSN", 0x2'0180, "[23:0] count: the count of the WQEs processed"});
inline constexpr RegisterSpec kMessageCount{"STATMSN", 0x2'0184, "[23:0] MSN: the MSN of the responder"};
inline constexpr RegisterSpec kSendPosition{"STATCURSQPTR", 0x2'018C,
                                            "[15:0] index: SQPI, less the WQEs that are not processed"};
inline constexpr RegisterSpec kReceiveHead{
    "STATRQPIDB", 0x2'019C, "[15:0] index: from 1 to the depth, of the receive buffer that was filled last"};
inline constexpr std::array<RegisterSpec, 2> kInertQpRegisters = {read_only({"STATRESPSN", 0x2'0190, "Reads 0"}),
                                                                  read_only({"STATWQE", 0x2'0198, "Reads 0"})};

enum class Opcode : std::uint8_t {
  write,
  write_with_immediate,
  send,
  send_with_immediate,
  read,
  send_with_invalidate = 0x0C
};
using OpcodeAndOperation = std::pair<Opcode, Operation>;
inline constexpr std::array<OpcodeAndOperation, 6> kOperations = {
    {{Opcode::write, Operation::write},
     {Opcode::write_with_immediate, Operation::write_with_immediate},
     {Opcode::send, Operation::send},
     {Opcode::send_with_immediate, Operation::send_with_immediate},
     {Opcode::read, Operation::read},
     {Opcode::send_with_invalidate, Operation::send_with_invalidate}}};

/// A SEND of up to 16 B has its data in the WQE.
struct Wqe {
  std::uint32_t id;
  boost::endian::little_uint64_t local_address{};
  std::uint32_t length_B;
  std::uint32_t opcode;
  boost::endian::little_uint64_t remote_address;
  /// The key of the remote region, or the key to invalidate.
  std::uint32_t remote_key;
  std::array<std::uint8_t, 16> data{};
  std::uint32_t immediate;
  std::array<std::uint32_t, 3> zero{};
};
static_assert(sizeof(Wqe) == 64);

struct Cqe {
  std::uint16_t id;
  std::uint8_t opcode;
  std::uint8_t is_fatal;
};

struct ReceiveRecord {
  std::uint32_t length_B;
  /// The immediate data, or the key that was invalidated.
  std::uint32_t immediate;
  /// The opcode of the sender's WQE.
  std::uint32_t opcode;
  std::uint32_t zero;
};

}  // namespace nicsim::proto::ernic
