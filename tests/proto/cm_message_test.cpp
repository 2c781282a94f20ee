#include "proto/wire/cm_message.h"

#include "report/capture/pcap_reader.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::proto {
namespace {

// The fields are as tshark shows them.
TEST_CASE("The connection messages of a real card are read, and written back the same") {
  const std::filesystem::path path = NICSIM_NIC_CAPTURES "/nic/mlx_nvmeof_discover.pcap";
  if (!exists(path)) {
    WARN("SKIPPED: there is no " << path);
    return;
  }
  std::vector<cm::Message> messages;
  capture::PcapReader reader(path);
  while (const std::optional frame = reader.next()) {
    if (Packet packet;
        parse_packet(frame->bytes, packet) == ParseResult::ok && packet.transport.destination_qp == kManagementQp) {
      cm::Datagram datagram{};
      FieldReader(packet.payload()).copy_to(datagram);
      const cm::Message& message = messages.emplace_back(cm::decode(datagram).value());
      // We model neither the static rate of a request nor the ACK delay of a reply.
      datagram[115] = message.kind == cm::Kind::request ? 0 : datagram[115];
      datagram[50] &= message.kind == cm::Kind::reply ? 0x07 : 0xFF;
      CHECK(cm::encode(message) == datagram);
    }
  }
  REQUIRE(messages.size() == 5);
  const cm::Message& request = messages[0];
  CHECK(request.destination_port == 0x1144);
  CHECK(request.source == IpAddress{{2, 2, 2, 1}});
  CHECK(request.first_psn.value() == 0x017C2D);
  CHECK(request.mtu_B == 1024);
  CHECK(request.ack_timeout == 19);
  CHECK(request.responder_resources == 16);
  CHECK(messages[1].receiver == request.sender);
  CHECK(messages[1].initiator_depth == 16);
  CHECK(number(messages[3].qp) == 0x8D);
}

}  // namespace

}  // namespace nicsim::proto
