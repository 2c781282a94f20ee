#pragma once

#include <boost/container/static_vector.hpp>
#include <optional>
#include <string>

#include "proto/wire/bytes.h"
#include "sim/address.h"
#include "sim/atomic.h"
#include "sim/units.h"

namespace nicsim::proto::suet {

inline constexpr std::uint32_t kMostCommands = 16;
/// A length has 14 bits.
inline constexpr std::uint32_t kLongestTransaction_B = 16383;
inline constexpr std::uint32_t kCommandHeader_B = 12, kAtomicHeader_B = 4, kResponseHeader_B = 4;

constexpr std::uint32_t padded_B(std::size_t length_B) {
  return sim::round_up(static_cast<std::uint32_t>(length_B), 4U);
}

/// In delivery ACK mode, a `response` command carries a Response and its data. It has the first opcode for vendors.
enum class Opcode : std::uint8_t { no_op, write, read, atomic, fetching_atomic, response = 0x30 };

enum class ReturnCode : std::uint8_t {
  ok = 0x01,
  unsupported_operation = 0x06,
  invalid_translation = 0x08,
  unsupported_atomic = 0x0F,
  unsupported_type = 0x10,
  unsupported_size = 0x11,
  unaligned = 0x12,
  bad_job = 0x1B,
  bad_address = 0x1D,
  undeliverable = 0x1F,
};

/// The code for a message, as in `0x1B (bad job)`.
std::string describe(ReturnCode code);

/// A request of the semantic sublayer.
struct Command {
  Opcode opcode{};
  std::uint8_t job = 0;
  /// The address in the far XPU's memory.
  sim::PhysicalAddress address{};
  /// The length of the data, or of what a read asks for.
  std::uint32_t length_B = 0;
  ConstBytes data{};
  /// The bus's user bits: 0, 4, 8 or 16 B.
  ConstBytes extension{};
  sim::Atomic::Operation operation{};
  sim::Atomic::Type type{};
  /// Whether the ACK must wait until the command has taken effect.
  bool is_delivery_complete = false;

  [[nodiscard]] bool is_atomic() const { return opcode == Opcode::atomic || opcode == Opcode::fetching_atomic; }
  /// The command's size in a packet, with a header that is not compressed.
  [[nodiscard]] std::uint32_t size_B() const {
    return kCommandHeader_B + padded_B(extension.size() + (is_atomic() ? kAtomicHeader_B : 0) + data.size());
  }
};

/// The data of an atomic: the number to compare with, if it has one, and the operand.
using Operands = boost::container::static_vector<std::uint8_t, 2 * sizeof(std::uint64_t)>;
Operands operands_of(const sim::Atomic& atomic);
/// Fills `atomic`, or says what is wrong with the command.
ReturnCode read_atomic(const Command& command, sim::Atomic& atomic);

struct Response {
  ReturnCode code = ReturnCode::ok;
  ConstBytes data{};

  [[nodiscard]] std::uint32_t size_B() const { return kResponseHeader_B + padded_B(data.size()); }
};

using Commands = boost::container::static_vector<Command, kMostCommands>;
using Responses = boost::container::static_vector<Response, kMostCommands>;

/// With `compresses`, each command that can gives its address as a distance from the last.
std::uint32_t packed_size_B(const Commands& commands, bool compresses);
void pack(const Commands& commands, bool compresses, Bytes body);
std::uint32_t packed_size_B(const Responses& responses);
void pack(const Responses& responses, Bytes body);

// Each gives nothing if the body is malformed. What follows the last is padding.
std::optional<Commands> unpack_commands(ConstBytes body);
std::optional<Responses> unpack_responses(ConstBytes body);

}  // namespace nicsim::proto::suet
