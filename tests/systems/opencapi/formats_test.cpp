#include <numeric>

#include "systems/opencapi/formats/framer.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::proto::opencapi {
namespace {

constexpr Room kDeep{1000, 1000};
const Receiver kReferenceDesign{{0, 3, 7, 2}, {kDeep, kDeep}};

/// A digit for each control flit, which counts its packets; `d` for data, and `.` for an idle slot.
std::string flits_of(Framer& framer, std::int64_t slots) {
  std::string text;
  for (std::int64_t slot = 0; slot < slots; ++slot) {
    const std::optional flit = framer.next(slot);
    text += !flit ? "." : flit->has_check() ? std::to_string(flit->control()->packets.size()) : "d";
  }
  return text;
}

Framer framer_with(unsigned count, Opcode opcode, std::uint16_t length_B, const Receiver& receiver = kReferenceDesign) {
  Framer framer(receiver);
  for (unsigned i = 0; i < count; ++i) {
    framer.add({{.opcode = opcode, .length_B = length_B}});
  }
  return framer;
}

TEST_CASE("OpenCAPI flits follow the templates, their gaps and the bookend rule") {
  const auto flits = [](Framer framer, std::int64_t slots) { return flits_of(framer, slots); };
  CHECK(flits(framer_with(1, Opcode::dma_w, 128), 5) == "1dd0.");
  CHECK(flits(framer_with(8, Opcode::dma_w, 128), 20) == "4dddddddd4dddddddd0.");
  // No more than eight data flits follow a control flit.
  CHECK(flits(framer_with(3, Opcode::dma_w, 256), 16) == "2dddddddd1dddd0.");
  // Template 1 has a gap of three flits, template 2 of seven, and template 3 two places of six slots.
  CHECK(flits(framer_with(9, Opcode::rd_wnitc, 128), 10) == "4...4...1.");
  CHECK(flits(framer_with(9, Opcode::write_response, 0), 10) == "8.......1.");
  CHECK(flits(framer_with(3, Opcode::dma_w_be, 3), 7) == "2dd1d0.");
  CHECK(flits(framer_with(2, Opcode::dma_w, 64, {{0}, {kDeep, kDeep}}), 6) == "1d1d0.");

  Framer owing = framer_with(4, Opcode::dma_w, 128);
  owing.owe_credits({.opcode = Opcode::write_response});
  CHECK(flits_of(owing, 12) == "3dddddd1dd0.");
}

TEST_CASE("An OpenCAPI packet waits for a credit of its channel, and for one for each data flit") {
  Framer framer = framer_with(3, Opcode::dma_w, 128, {{0, 0, 0, 0}, {kDeep, {2, 3}}});
  CHECK(flits_of(framer, 6) == "1dd0..");
  CHECK(framer.lacks_credits());
  framer.take_credits({{{}, {0, 5}}});
  CHECK(framer.next(6).value().control()->packets.size() == 1);

  Framer receiver(kReferenceDesign);
  for (int i = 0; i < 20; ++i) {
    receiver.owe_credits({.opcode = Opcode::dma_w, .length_B = 256});
  }
  for (const auto& [slot, expected] : {std::pair{0, Room{15, 63}}, {1, Room{5, 17}}}) {
    const Room returned = receiver.next(slot).value().control()->credits[1];
    CHECK(std::pair(returned.packets, returned.data_flits) == std::pair(expected.packets, expected.data_flits));
  }
}

TEST_CASE("Any access becomes commands of the lengths that OpenCAPI has, which arrive whole and in order") {
  for (std::uint64_t seed = 0; seed < test::property_cases(); ++seed) {
    sim::Random random(seed);
    Framer framer(kReferenceDesign);
    std::vector<std::uint8_t> bytes(1 + random.below(3000));
    std::iota(bytes.begin(), bytes.end(), static_cast<std::uint8_t>(seed));
    const std::uint64_t first = random.below(512);
    for (std::uint32_t done_B = 0; done_B < bytes.size();) {
      const std::uint64_t address = first + done_B;
      const std::uint32_t length_B = first_command_B(address, static_cast<std::uint32_t>(bytes.size()) - done_B, 256);
      const Opcode opcode = write_opcode(Opcode::dma_w, address, length_B);
      CHECK((opcode == Opcode::dma_w_be ? (address % 64) + length_B <= 64
                                        : std::has_single_bit(length_B) && address % length_B == 0));
      CHECK((opcode == Opcode::dma_w) == (length_B >= 64));
      Message message{{.opcode = opcode, .address = address, .length_B = static_cast<std::uint16_t>(length_B)}};
      std::ranges::copy(std::span(bytes).subspan(done_B, length_B), message.data.begin());
      framer.add(message);
      done_B += length_B;
    }
    Parser parser;
    std::vector<std::uint8_t> arrived;
    for (std::int64_t slot = 0; slot < 100; ++slot) {
      if (const std::optional flit = framer.next(slot)) {
        parser.add(*flit);
      }
      while (std::optional message = parser.take()) {
        CHECK(message->address == first + arrived.size());
        std::ranges::copy(message->bytes(), std::back_inserter(arrived));
      }
    }
    CHECK(arrived == bytes);
  }
}

}  // namespace
}  // namespace nicsim::proto::opencapi
