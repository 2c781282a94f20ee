#include "models/firmware/gdb_server.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iostream>

#include "proto/device/descriptors.h"

namespace nicsim::firmware {
namespace {

constexpr unsigned kPcNumber = 32;
/// GDB's number for a CSR is its own plus this.
constexpr unsigned kFirstCsrNumber = 65;
constexpr unsigned kInstructionsBetweenPolls = 10000;
constexpr const char* kError = "E01";

/// Takes a hexadecimal number off the front, with the separator after it.
std::uint32_t take_number(std::string_view& text) {
  std::uint32_t value = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value, 16).ptr;
  text.remove_prefix(std::min(text.size(), static_cast<std::size_t>(end - text.data()) + 1));
  return value;
}

template <class Bytes>
std::string to_hex(const Bytes& bytes) {
  return fmt::format("{:02x}", fmt::join(std::vector<std::uint8_t>(bytes.begin(), bytes.end()), ""));
}

std::vector<std::uint8_t> from_hex(std::string_view hex) {
  std::vector<std::uint8_t> bytes(hex.size() / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::from_chars(&hex[2 * i], &hex[2 * i] + 2, bytes[i], 16);
  }
  return bytes;
}

std::string target_description() {
  std::string xml =
      R"(<?xml version="1.0"?><target version="1.0"><architecture>riscv:rv32</architecture><osabi>none</osabi><feature name="org.gnu.gdb.riscv.cpu">)";
  for (unsigned number = 0; number < kPcNumber; ++number) {
    xml += fmt::format(R"(<reg name="x{}" bitsize="32"/>)", number);
  }
  xml += R"(<reg name="pc" bitsize="32" type="code_ptr"/></feature><feature name="org.gnu.gdb.riscv.csr">)";
  for (const auto& [name, number] : {std::pair{"mstatus", 0x300U},
                                     {"misa", 0x301U},
                                     {"mie", 0x304U},
                                     {"mtvec", 0x305U},
                                     {"mscratch", 0x340U},
                                     {"mepc", 0x341U},
                                     {"mcause", 0x342U},
                                     {"mtval", 0x343U},
                                     {"mip", 0x344U},
                                     {"mcycle", 0xB00U},
                                     {"minstret", 0xB02U},
                                     {"mcycleh", 0xB80U},
                                     {"minstreth", 0xB82U}}) {
    xml += fmt::format(R"(<reg name="{}" bitsize="32" regnum="{}"/>)", name, kFirstCsrNumber + number);
  }
  return xml + "</feature></target>";
}

}  // namespace

void GdbServer::before_instruction() {
  if (!std::exchange(has_begun_, true)) {
    std::cerr << fmt::format("nicsim: {} waits for GDB: target remote 127.0.0.1:{}\n", scope_.path(), link_.port());
    link_.accept();
    serve();
  } else if (!link_.is_connected()) {
    return;
  } else if (is_stepping_ || std::ranges::any_of(points_, [this](const Point& point) {
               return point.kind <= Kind::hardware && point.address == hart_.pc;
             })) {
    stop("S05");
  } else if (instructions_until_poll_-- == 0) {
    instructions_until_poll_ = kInstructionsBetweenPolls;
    if (link_.is_interrupted()) {
      stop("S02");
    }
  }
  // On RISC-V, GDB expects to hear of a watchpoint before the access, and steps over it by itself.
  if (std::string hit = watchpoint_hit(); !hit.empty()) {
    stop(std::move(hit));
  }
}

std::string GdbServer::watchpoint_hit() {
  if (points_.empty() || !memory_.range().contains(hart_.pc, 4)) {
    return {};
  }
  const riscv::Instruction next = riscv::decode(proto::load<std::uint32_t>(memory_.bytes(hart_.pc, 4)));
  const bool is_access = next.op == riscv::Op::load || next.op == riscv::Op::store;
  for (const Point& point : points_) {
    const bool is_of_kind =
        point.kind == Kind::access || point.kind == (next.op == riscv::Op::load ? Kind::read : Kind::write);
    if (is_access && is_of_kind &&
        sim::AddressRange{point.address, point.length_B}.overlaps(hart_.address_of(next), next.access_B())) {
      return fmt::format("T05{}watch:{:x};",
                         point.kind == Kind::write  ? ""
                         : point.kind == Kind::read ? "r"
                                                    : "a",
                         std::max(point.address, hart_.address_of(next)));
    }
  }
  return {};
}

void GdbServer::stop_for(const std::string& failure) {
  link_.send('O' + to_hex(failure + '\n'));
  stop("S06");
}

bool GdbServer::stop_at_ebreak() {
  const bool is_attached = link_.is_connected();
  if (is_attached) {
    stop("S05");
  }
  return is_attached;
}

void GdbServer::serve() {
  while (const std::optional packet = link_.receive()) {
    if (packet->starts_with('k') || packet->starts_with("vKill")) {
      link_.send("OK");
      link_.hang_up();
      throw sim::RunError(scope_.path() + ": the debugger killed the run");
    }
    if (packet->find_first_of("cCsS") == 0) {
      is_stepping_ = packet->find_first_of("sS") == 0;
      return;
    }
    link_.send(packet->empty() ? "" : answer(*packet));
    if (packet->starts_with('D')) {
      link_.hang_up();
    }
  }
}

std::string GdbServer::answer(std::string_view packet) {
  std::string_view rest = packet.substr(1);
  // Most packets have a number after their letter.
  const std::uint32_t first = take_number(rest);
  std::string all;
  switch (packet.front()) {
    case '?':
      return stop_reason_;
    case 'D':
    case 'H':
      return "OK";
    case 'q':
      return query(packet);
    case 'Z':
    case 'z':
      return set_point(packet.front() == 'Z', first, rest);
    case 'g':
      for (unsigned number = 0; number <= kPcNumber; ++number) {
        all += read_register(number);
      }
      return all;
    case 'p':
      return read_register(first);
    case 'P':
      return write_register(first, rest);
    case 'm':
      return read_memory(first, std::min<std::uint32_t>(take_number(rest), GdbLink::kLongestPacket_B / 2));
    case 'M':
      take_number(rest);
      return write_memory(first, rest);
    default:
      return {};
  }
}

std::string GdbServer::query(std::string_view packet) {
  if (packet.starts_with("qSupported")) {
    return fmt::format("PacketSize={:x};qXfer:features:read+", GdbLink::kLongestPacket_B);
  }
  if (constexpr std::string_view kTarget = "qXfer:features:read:target.xml:"; packet.starts_with(kTarget)) {
    packet.remove_prefix(kTarget.size());
    const std::string xml = target_description();
    const std::size_t offset_B = std::min<std::size_t>(take_number(packet), xml.size());
    const std::string part = xml.substr(offset_B, take_number(packet));
    return (offset_B + part.size() < xml.size() ? 'm' : 'l') + part;
  }
  if (packet.starts_with("qRcmd,")) {
    return to_hex(packet.substr(6) == to_hex(std::string_view("time"))
                      ? fmt::format("{:.3f} us\n", sim::to_ns(scope_.now()) / 1000)
                      : "The one command is: monitor time\n");
  }
  // Having attached, GDB lets the run go on when it quits.
  return packet.starts_with("qAttached") ? "1" : "";
}

std::string GdbServer::set_point(bool is_wanted, std::uint32_t kind, std::string_view arguments) {
  if (kind > static_cast<unsigned>(Kind::access)) {
    return {};
  }
  const Point point{static_cast<Kind>(kind), take_number(arguments), take_number(arguments)};
  std::erase(points_, point);
  if (is_wanted) {
    points_.push_back(point);
  }
  return "OK";
}

std::string GdbServer::read_register(std::uint32_t number) const {
  const std::optional value = number < kPcNumber    ? hart_.x.at(number)
                              : number == kPcNumber ? hart_.pc
                                                    : hart_.read_csr(number - kFirstCsrNumber);
  return value ? to_hex(proto::bytes_of(*value)) : kError;
}

std::string GdbServer::write_register(std::uint32_t number, std::string_view hex) {
  if (hex.size() != 8) {
    return kError;
  }
  const auto value = proto::load<std::uint32_t>(from_hex(hex));
  if (number < kPcNumber) {
    hart_.x.at(number) = number == 0 ? 0 : value;
  } else if (number == kPcNumber) {
    hart_.pc = value & ~1U;
  }
  return number <= kPcNumber || hart_.write_csr(number - kFirstCsrNumber, value) ? "OK" : kError;
}

std::string GdbServer::read_memory(std::uint32_t address, std::uint32_t length_B) {
  if (memory_.range().contains(address)) {
    return to_hex(memory_.bytes(
        address, std::min<std::uint64_t>(length_B, memory_.range().base + memory_.range().size_B - address)));
  }
  const sim::AddressRange& bus = proto::system_registers::kBus;
  std::string hex;
  std::array<std::uint8_t, 4> word{};
  for (std::uint32_t at = address / 4 * 4;
       bus.contains(at) && at < address + length_B && bus_.peek(at - bus.base, word); at += 4) {
    hex += to_hex(word);
  }
  return hex.empty() ? kError : hex.substr(std::size_t{2} * (address % 4), std::size_t{2} * length_B);
}

std::string GdbServer::write_memory(std::uint32_t address, std::string_view hex) {
  const std::vector<std::uint8_t> bytes = from_hex(hex);
  if (!memory_.range().contains(address, bytes.size())) {
    return kError;
  }
  memory_.write(address, bytes);
  return "OK";
}

}  // namespace nicsim::firmware
