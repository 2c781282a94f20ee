#include "systems/suet/formats/commands.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <map>
#include <utility>

namespace nicsim::proto::suet {
namespace {

constexpr std::uint32_t kCompressed = 1U << 31U, kMoreFollow = 1U << 30U, kDeliveryComplete = 1U << 21U;
constexpr std::uint32_t kShortLength = 0xFFF;
constexpr std::uint32_t kSavedByCompression_B = 4;
constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << 60U) - 1;
constexpr std::array<std::uint32_t, 4> kExtensions_B = {0, 4, 8, 16};

bool is_compressed(const Commands& commands, std::size_t i, bool compresses) {
  return compresses && i > 0 && commands[i].length_B <= kShortLength &&
         commands[i].extension.size() == commands[i - 1].extension.size() &&
         std::in_range<std::int32_t>(static_cast<std::int64_t>(commands[i].address - commands[i - 1].address));
}

void write_padded(FieldWriter& out, ConstBytes data) {
  constexpr std::array<std::uint8_t, 3> kZeros{};
  out.copy(data);
  out.copy(std::span(kZeros).first(padded_B(data.size()) - data.size()));
}

/// Takes pieces off the front of a body, and notes if it was too short.
class BodyReader {
 public:
  explicit BodyReader(ConstBytes body) : rest_(body) {}

  [[nodiscard]] bool is_whole() const { return is_whole_; }

  ConstBytes bytes(std::uint32_t length_B) {
    is_whole_ = is_whole_ && padded_B(length_B) <= rest_.size();
    return is_whole_ ? std::exchange(rest_, rest_.subspan(padded_B(length_B))).first(length_B) : ConstBytes{};
  }
  std::uint32_t word() {
    const ConstBytes own = bytes(4);
    return is_whole_ ? FieldReader(own).u32() : 0;
  }

 private:
  ConstBytes rest_;
  bool is_whole_ = true;
};

}  // namespace

std::string describe(ReturnCode code) {
  using enum ReturnCode;
  static const std::map<ReturnCode, std::string_view> words = {{ok, "OK"},
                                                               {unsupported_operation, "unsupported operation"},
                                                               {invalid_translation, "invalid translation"},
                                                               {unsupported_atomic, "unsupported atomic"},
                                                               {unsupported_type, "unsupported type"},
                                                               {unsupported_size, "unsupported size"},
                                                               {unaligned, "unaligned atomic"},
                                                               {bad_job, "bad job"},
                                                               {bad_address, "bad address"},
                                                               {undeliverable, "undeliverable"}};
  return fmt::format("0x{:02X} ({})", static_cast<unsigned>(code), words.contains(code) ? words.at(code) : "unknown");
}

Operands operands_of(const sim::Atomic& atomic) {
  Operands operands;
  const auto add = [&](std::uint64_t bits) {
    for (unsigned byte = 0; byte < atomic.size_B(); ++byte) {
      operands.push_back(static_cast<std::uint8_t>(bits >> (8 * byte)));
    }
  };
  if (atomic.compares()) {
    add(atomic.compare);
  }
  add(atomic.operand);
  return operands;
}

ReturnCode read_atomic(const Command& command, sim::Atomic& atomic) {
  atomic = {command.operation, command.type};
  const std::size_t size_B = atomic.size_B();
  if (atomic.operation > sim::Atomic::Operation::masked_swap) {
    return ReturnCode::unsupported_atomic;
  }
  if (size_B == 0) {
    return ReturnCode::unsupported_type;
  }
  if (command.data.size() != (atomic.compares() ? 2 * size_B : size_B)) {
    return ReturnCode::unsupported_size;
  }
  std::memcpy(&atomic.compare, command.data.data(), command.data.size() - size_B);
  std::memcpy(&atomic.operand, command.data.last(size_B).data(), size_B);
  return command.address.value % size_B == 0 ? ReturnCode::ok : ReturnCode::unaligned;
}

std::uint32_t packed_size_B(const Commands& commands, bool compresses) {
  std::uint32_t size_B = 0;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    size_B += commands[i].size_B() - (is_compressed(commands, i, compresses) ? kSavedByCompression_B : 0);
  }
  return size_B;
}

void pack(const Commands& commands, bool compresses, Bytes body) {
  FieldWriter out(body);
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const Command& command = commands[i];
    const bool is_short = is_compressed(commands, i, compresses);
    out.u32((is_short ? kCompressed : 0) | (i + 1 < commands.size() ? kMoreFollow : 0) |
            static_cast<std::uint32_t>(command.opcode) << 24U | (command.is_delivery_complete ? kDeliveryComplete : 0) |
            std::uint32_t{command.job} << 12U | (command.length_B & kShortLength));
    if (is_short) {
      out.u32(static_cast<std::uint32_t>(command.address - commands[i - 1].address));
    } else {
      const auto extension = static_cast<std::uint64_t>(std::bit_width(command.extension.size() / 4));
      out.u64(std::uint64_t{command.length_B >> 12U} << 62U | extension << 60U |
              (command.address.value & kAddressMask));
    }
    out.copy(command.extension);
    if (command.is_atomic()) {
      out.u8(static_cast<unsigned>(command.operation));
      out.u8(static_cast<unsigned>(command.type));
      out.u16(0);
    }
    write_padded(out, command.data);
  }
}

std::uint32_t packed_size_B(const Responses& responses) {
  std::uint32_t size_B = 0;
  for (const Response& response : responses) {
    size_B += response.size_B();
  }
  return size_B;
}

void pack(const Responses& responses, Bytes body) {
  constexpr std::uint32_t kWithoutData = 1, kWithData = 2;
  FieldWriter out(body);
  for (const Response& response : responses) {
    out.u32((&response != &responses.back() ? kMoreFollow : 0) |
            (response.data.empty() ? kWithoutData : kWithData) << 24U |
            static_cast<std::uint32_t>(response.code) << 16U | static_cast<std::uint32_t>(response.data.size()));
    write_padded(out, response.data);
  }
}

std::optional<Commands> unpack_commands(ConstBytes body) {
  std::optional<Commands> commands(std::in_place);
  BodyReader in(body);
  std::uint64_t address = 0;
  std::uint32_t extension_B = 0;
  for (std::uint32_t first = kMoreFollow; (first & kMoreFollow) != 0;) {
    first = in.word();
    if (commands->size() == kMostCommands || (commands->empty() && (first & kCompressed) != 0)) {
      return std::nullopt;
    }
    Command& command = commands->emplace_back();
    command.opcode = static_cast<Opcode>(first >> 24U & 0x3FU);
    command.is_delivery_complete = (first & kDeliveryComplete) != 0;
    command.job = static_cast<std::uint8_t>(first >> 12U);
    command.length_B = first & kShortLength;
    const std::uint32_t second = in.word();
    if ((first & kCompressed) != 0) {
      address += static_cast<std::uint64_t>(static_cast<std::int32_t>(second));
    } else {
      command.length_B |= second >> 30U << 12U;
      extension_B = kExtensions_B.at(second >> 28U & 3U);
      address = std::uint64_t{second} << 32U | in.word();
    }
    command.address = {address & kAddressMask};
    command.extension = in.bytes(extension_B);
    if (command.is_atomic()) {
      const std::uint32_t kind = in.word();
      command.operation = static_cast<sim::Atomic::Operation>(kind >> 24U);
      command.type = static_cast<sim::Atomic::Type>(kind >> 16U & 0xFFU);
    }
    command.data = in.bytes(command.opcode == Opcode::read || command.opcode == Opcode::no_op ? 0 : command.length_B);
  }
  return in.is_whole() ? std::move(commands) : std::nullopt;
}

std::optional<Responses> unpack_responses(ConstBytes body) {
  Responses responses;
  BodyReader in(body);
  for (std::uint32_t header = kMoreFollow; (header & kMoreFollow) != 0;) {
    if (responses.size() == kMostCommands) {
      return std::nullopt;
    }
    header = in.word();
    in.bytes(kExtensions_B.at(header >> 14U & 3U));
    responses.push_back({static_cast<ReturnCode>(header >> 16U & 0x3FU), in.bytes(header & kLongestTransaction_B)});
  }
  return in.is_whole() ? std::optional(responses) : std::nullopt;
}

}  // namespace nicsim::proto::suet
