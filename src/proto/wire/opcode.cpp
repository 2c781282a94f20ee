#include "proto/wire/opcode.h"

#include "sim/error.h"

namespace nicsim::proto {
namespace {

using enum OpcodeInfo::Flag;
using enum PacketKind;

constexpr auto kRcOpcodes = std::to_array<OpcodeInfo>({
    {"send_first", send, kFirst | kPayload},
    {"send_middle", send, kPayload},
    {"send_last", send, kLast | kPayload},
    {"send_last_imm", send, kLast | kImmediate | kPayload},
    {"send_only", send, kOnly | kPayload},
    {"send_only_imm", send, kOnly | kImmediate | kPayload},
    {"write_first", write, kFirst | kReth | kPayload},
    {"write_middle", write, kPayload},
    {"write_last", write, kLast | kPayload},
    {"write_last_imm", write, kLast | kImmediate | kPayload},
    {"write_only", write, kOnly | kReth | kPayload},
    {"write_only_imm", write, kOnly | kReth | kImmediate | kPayload},
    {"read_request", read_request, kOnly | kReth},
    {"read_response_first", read_response, kFirst | kAeth | kPayload},
    {"read_response_middle", read_response, kPayload},
    {"read_response_last", read_response, kLast | kAeth | kPayload},
    {"read_response_only", read_response, kOnly | kAeth | kPayload},
    {"ack", acknowledge, kOnly | kAeth},
    {"atomic_ack", atomic_acknowledge, kOnly | kAeth | kAtomicAckEth},
    {"compare_swap", compare_swap, kOnly | kAtomicEth},
    {"fetch_add", fetch_add, kOnly | kAtomicEth},
    {},
    {"send_last_inv", send, kLast | kInvalidate | kPayload},
    {"send_only_inv", send, kOnly | kInvalidate | kPayload},
    // The RPCs of kernels on the NIC are not in the InfiniBand specification. The rows above are as in rxe_opcode.c.
    {"rpc_parameters", rpc_parameters, kOnly | kReth | kPayload},
    {"rpc_write_first", rpc_write, kFirst | kReth | kPayload},
    {"rpc_write_middle", rpc_write, kPayload},
    {"rpc_write_last", rpc_write, kLast | kPayload},
    {"rpc_write_only", rpc_write, kOnly | kReth | kPayload},
});

constexpr std::size_t kUcOpcodeCount = 12;
constexpr std::size_t kSendOnly = 4;

constexpr std::uint32_t extension_length(const OpcodeInfo& opcode) {
  return (opcode.has(kDeth) ? 8U : 0U) + (opcode.has(kReth) ? 16U : 0U) + (opcode.has(kAtomicEth) ? 28U : 0U) +
         (opcode.has(kAeth) ? 4U : 0U) + (opcode.has(kAtomicAckEth) ? 8U : 0U) +
         (opcode.has(kImmediate) || opcode.has(kInvalidate) ? 4U : 0U);
}

constexpr std::array<OpcodeInfo, 256> make_table() {
  std::array<OpcodeInfo, 256> table{};
  for (std::size_t i = 0; i < kRcOpcodes.size(); ++i) {
    table.at(i) = kRcOpcodes.at(i);
    if (i < kUcOpcodeCount) {
      table.at(static_cast<std::size_t>(Service::uc) + i) = kRcOpcodes.at(i);
    }
    if (i == kSendOnly || i == kSendOnly + 1) {
      (table.at(static_cast<std::size_t>(Service::ud) + i) = kRcOpcodes.at(i)).flags |= kDeth;
    }
  }
  table.at(static_cast<std::size_t>(Opcode::cnp)) = {"cnp", cnp, kOnly | kPayload};
  for (OpcodeInfo& opcode : table) {
    opcode.extension_B = extension_length(opcode);
  }
  return table;
}

}  // namespace

constinit const std::array<OpcodeInfo, 256> kOpcodes = make_table();

Opcode data_opcode(Service service, PacketKind kind, unsigned flags) {
  constexpr unsigned kDistinguishing = kOnly | kImmediate | kInvalidate;
  for (unsigned i = 0; i < kRcOpcodes.size(); ++i) {
    if (kRcOpcodes[i].kind == kind && (kRcOpcodes[i].flags & kDistinguishing) == flags) {
      return static_cast<Opcode>(static_cast<unsigned>(service) | i);
    }
  }
  sim::throw_broken_invariant("no opcode fits a packet");
}

}  // namespace nicsim::proto
