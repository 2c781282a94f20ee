#include <fmt/format.h>

#include <bit>
#include <boost/crc.hpp>

#include "sim/random.h"
#include "systems/suet/formats/commands.h"
#include "systems/suet/formats/frame.h"
#include "systems/suet/formats/receiver.h"
#include "systems/suet/formats/sender.h"
#include "tests/support/test.h"

namespace nicsim::proto::suet {
namespace {

using ByteList = std::vector<std::uint8_t>;

std::string hex(ConstBytes bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

ByteList packed(const Commands& commands) {
  ByteList body(packed_size_B(commands, true));
  pack(commands, true, body);
  return body;
}

TEST_CASE("SES headers have the published fields in their places") {
  const ByteList five = {1, 2, 3, 4, 5};
  const ByteList user = {0xA, 0xB, 0xC, 0xD};
  const Operands operands = operands_of({sim::Atomic::Operation::swap_if_equal, sim::Atomic::Type::uint32, 0x11, 0x22});
  const Commands commands = {{.opcode = Opcode::write,
                              .job = 0x5A,
                              .address = {0x1'2345'6780},
                              .length_B = 5,
                              .data = five,
                              .is_delivery_complete = true},
                             {.opcode = Opcode::read, .job = 0x5A, .address = {0x1'2345'6770}, .length_B = 0xFFF},
                             {.opcode = Opcode::read, .job = 0x5A, .address = {0x1'2345'6770}, .length_B = 16383},
                             {Opcode::fetching_atomic,
                              1,
                              {8},
                              8,
                              {operands.data(), 8},
                              user,
                              sim::Atomic::Operation::swap_if_equal,
                              sim::Atomic::Type::uint32}};
  CHECK(hex(packed(commands)) ==
        "4125a005"
        "0000000123456780"
        "0102030405000000"  // more follow, write, dc, job, length; address; padded data
        "c205afff"
        "fffffff0"  // compressed: 16 B back
        "4205afff"
        "c000000123456770"  // too long for that: two more bits of length
        "04001008"
        "1000000000000008"
        "0a0b0c0d"
        "0d050000"
        "2200000011000000");

  const Responses responses = {{ReturnCode::ok, five}, {ReturnCode::bad_job}};
  ByteList body(packed_size_B(responses));
  pack(responses, body);
  CHECK(hex(body) ==
        "42010005"
        "0102030405000000"
        "011b0000");
}

TEST_CASE("A frame has ESUN, RODL and a CRC-32C that a switch's changes leave right") {
  const ByteList body(12, 0xEE);
  const Header header{Type::request,
                      Header::kCommands,
                      Header::kCarriesAck | Header::kWantsAck,
                      0xBEEF,
                      PacketNumber(0x8000'0001),
                      4,
                      6};
  const Packet packet{XpuNumber{2}, XpuNumber{0x101}, 3, header, body};
  ByteList frame(frame_size_B({}, packet));
  build_frame({}, packet, frame);
  REQUIRE(frame.size() == 60);
  CHECK(hex(std::span(frame).first(30)) ==
        "020000020101"
        "020000020002"
        "88b5"
        "2c0004f0"
        "7ba8beef"
        "80000001"
        "00040006");

  ByteList covered(frame.begin(), frame.end() - 4);
  covered[14] = 0x20;
  covered[17] = 0;
  boost::crc_optimal<32, 0x1EDC6F41, ~0U, ~0U, true, true> crc;
  crc.process_bytes(covered.data(), covered.size());
  CHECK(FieldReader(std::span(frame).last(4)).u32() == crc.checksum());

  frame[17] = 0xE0;
  CHECK(has_valid_crc(frame, parse_packet(frame).value()));
  frame[35] ^= 1U;
  CHECK_FALSE(has_valid_crc(frame, parse_packet(frame).value()));
}

TEST_CASE("Packed commands come back as they were, and a body that is cut short is refused") {
  sim::Random random(10);
  const ByteList noise(kLongestTransaction_B, 0x77);
  for (int i = 0; i < 200; ++i) {
    Commands commands(1 + random.below(kMostCommands));
    for (Command& command : commands) {
      command.opcode = random.chance(0.5) ? Opcode::write : Opcode::read;
      command.address = {random.next() >> (random.chance(0.8) ? 32U : 4U)};
      command.length_B = static_cast<std::uint32_t>(1 + random.below(random.chance(0.8) ? 300 : kLongestTransaction_B));
      command.data = ConstBytes(noise).first(command.opcode == Opcode::write ? command.length_B : 0);
      command.extension = ConstBytes(noise).first(random.chance(0.8) ? 0 : 4U << random.below(3));
    }
    const ByteList body = packed(commands);
    const auto essence = [](const Command& own) {
      return std::tuple(own.opcode, own.address, own.length_B, own.data.size(), own.extension.size());
    };
    REQUIRE(std::ranges::equal(unpack_commands(body).value(), commands, {}, essence, essence));
    REQUIRE_FALSE(unpack_commands(ConstBytes(body).first(random.below(body.size()))));
  }
}

TEST_CASE("Each atomic gives what Ultra Ethernet defines") {
  using sim::Atomic;
  const auto result = [](unsigned operation, Atomic::Type type, std::uint64_t old, std::uint64_t operand,
                         std::uint64_t compare) {
    auto bytes = std::bit_cast<std::array<std::uint8_t, 8>>(old);
    Atomic{static_cast<Atomic::Operation>(operation), type, operand, compare}.apply(bytes);
    return std::bit_cast<std::uint64_t>(bytes);
  };
  // By code, on 12 with the operand 10 and, to compare with, 6.
  const std::array<std::uint64_t, 20> expected = {10, 12, 22, 2,  120, 1,  1,  14, 8,  0,
                                                  6,  12, 10, 12, 10,  10, 10, 12, 12, 10};
  for (unsigned operation = 0; operation < expected.size(); ++operation) {
    CHECK(result(operation, Atomic::Type::uint64, 12, 10, 6) == expected.at(operation));
  }
  CHECK(result(0, Atomic::Type::int8, 0xAA05, 0xFF, 0) == 0xAAFF);
  CHECK(result(0, Atomic::Type::uint8, 0xAA05, 0xFF, 0) == 0xAA05);
  CHECK(result(2, Atomic::Type::int32, 0x5'7FFF'FFFF, 0x8000'0002, 0) == 0x5'0000'0001);
  CHECK(result(2, Atomic::Type::float32, std::bit_cast<std::uint32_t>(1.5F), std::bit_cast<std::uint32_t>(-4.0F), 0) ==
        std::bit_cast<std::uint32_t>(-2.5F));
}

TEST_CASE("No ACK passes an error until it is cleared, even where the PSNs wrap") {
  const Rules rules{true, 8, 100ns, 10ns, 20us, 3};
  const PacketNumber first(~0U);
  sim::BufferPool buffers;
  Sender sender(rules, first, false);
  Receiver receiver(rules, std::nullopt);
  for (int i = 0; i < 3; ++i) {
    Header request;
    sender.send({}, false, {}, request);
    CHECK((request.is_opening() && request.destination == i));
    CHECK(receiver.on_request(request, {}) == Receiver::Verdict::taken);
  }
  receiver.finish(false, {}, {});
  receiver.finish({buffers.take(4), {}, 4}, true);
  receiver.finish(false, {}, {});

  // The ACK with the error is lost. Were it not for its responses, the next would finish only the first packet.
  CHECK(receiver.take_answer(false, 1us).header.offset_psn() == first + 1);
  receiver.on_time(21us);
  sender.on_ack(receiver.take_answer(false, 21us).header.psn);
  CHECK(sender.take_finished(22us));
  CHECK_FALSE(sender.take_finished(22us));

  REQUIRE(sender.on_time(42us) == 20us);
  Header again;
  sender.resend(again);
  CHECK(receiver.on_request(again, 43us) == Receiver::Verdict::duplicate);
  const Receiver::Answer error = receiver.take_answer(false, 43us);
  sender.on_responses(error.header.offset_psn(), error.body);
  CHECK(sender.take_finished(44us).value().responses.owner);
  CHECK(receiver.on_clear(sender.take_clear().subject, 45us) == 4);
  CHECK(receiver.take_answer(false, 46us).header.psn == first + 2);
}

}  // namespace
}  // namespace nicsim::proto::suet
