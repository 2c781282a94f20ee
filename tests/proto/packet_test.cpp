#include "proto/wire/icrc.h"
#include "report/capture/pcap_reader.h"
#include "tests/support/fake_nic.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::proto {
namespace {

/// Returns the number of frames.
int rebuild_every_frame(const std::vector<std::string>& paths) {
  int frames = 0;
  for (const std::string& path : paths) {
    capture::PcapReader reader(path);
    while (const std::optional captured = reader.next()) {
      INFO(path << ", frame " << ++frames << " in all");
      Packet packet;
      REQUIRE(parse_packet(captured->bytes, packet) == ParseResult::ok);
      CHECK(has_valid_icrc(packet));
      const Layout layout = layout_of(packet.route, packet.transport.opcode, packet.layout.payload_B);
      std::vector<std::uint8_t> rebuilt(layout.frame_B(), 0xEE);
      build_headers(packet.route, packet.transport, layout, rebuilt);
      std::ranges::copy(packet.payload(), rebuilt.begin() + layout.payload_offset_B);
      seal(layout, rebuilt);
      REQUIRE(rebuilt == std::vector(captured->bytes.begin(), captured->bytes.end()));
    }
  }
  return frames;
}

TEST_CASE("Parser and builder give back the Soft-RoCE recordings byte for byte") {
  CHECK(rebuild_every_frame(test::captures_in(NICSIM_SOURCE_DIR "/traces/softroce")) == 174);
}

TEST_CASE("Parser and builder give back the captures of real NICs byte for byte") {
  const int frames = rebuild_every_frame(test::captures_in(NICSIM_NIC_CAPTURES));
  if (frames == 0) {
    WARN("SKIPPED: there are no captures in " NICSIM_NIC_CAPTURES);
  }
}

TEST_CASE("The pad of a short payload is zero and inside the ICRC") {
  for (const std::size_t payload_B : {1U, 2U, 3U}) {
    Transport transport;
    transport.opcode = data_opcode(Service::rc, PacketKind::send, OpcodeInfo::kOnly);
    auto frame = test::FakeNic::build(transport, std::vector<std::uint8_t>(payload_B, 0xAB));
    constexpr std::size_t kPayloadOffset_B = 14 + 20 + 8 + 12;
    REQUIRE(frame.size() == kPayloadOffset_B + 4 + 4);
    CHECK(frame[14 + 20 + 8 + 1] >> 4U == 4 - payload_B);
    CHECK(std::count(&frame[kPayloadOffset_B], &frame[kPayloadOffset_B + 4], 0) == 4 - static_cast<int>(payload_B));
    frame[kPayloadOffset_B + 3] = 1;
    Packet packet;
    REQUIRE(parse_packet(frame, packet) == ParseResult::ok);
    CHECK(!has_valid_icrc(packet));
  }
}

TEST_CASE("PSNs compare across their wrap") {
  CHECK(Psn(0xFFFFFF) + 2 == Psn(1));
  CHECK(Psn(0xFFFFFF) < Psn(1));
  CHECK(Psn(0x7FFFFF) > Psn(0));
  CHECK(Psn(0x800001) < Psn(0));
  CHECK(Psn(1).since(Psn(0xFFFFFE)) == 3);
}

}  // namespace
}  // namespace nicsim::proto
