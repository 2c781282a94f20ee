// Frames into the parsers, the capture check, both sides of a QP, and a TCP connection.

#include <fuzzer/FuzzedDataProvider.h>

#include "report/capture/capture_check.h"
#include "systems/tcp/formats/connection.h"
#include "tests/support/fake_nic.h"

namespace {

using namespace nicsim;  // NOLINT(google-build-using-namespace)
using test::FakeNic;

/// Random bytes seldom get past the lengths and the ICRC, so most frames are built and then damaged.
FakeNic::Frame make_frame(FuzzedDataProvider& input, proto::Service service) {
  if (input.ConsumeIntegralInRange(0, 15) == 0) {
    return input.ConsumeBytes<std::uint8_t>(input.ConsumeIntegral<std::uint8_t>());
  }
  proto::Transport transport;
  transport.opcode =
      static_cast<proto::Opcode>(static_cast<unsigned>(service) | input.ConsumeIntegralInRange(0U, 0x17U));
  transport.psn = proto::Psn(input.ConsumeIntegralInRange(0U, 9U) - 2);
  transport.ack_request = input.ConsumeBool();
  transport.address = FakeNic::kBase + input.PickValueInArray({0ULL, 4ULL, 65528ULL, ~0ULL});
  transport.remote_key = FakeNic::kKey;
  transport.length_B = input.PickValueInArray({0U, 8U, 256U, 264U, 512U, 70000U, ~0U});
  transport.aeth = {proto::Syndrome{input.ConsumeIntegral<std::uint8_t>()},
                    proto::Msn(input.ConsumeIntegral<std::uint8_t>())};
  FakeNic::Frame frame =
      FakeNic::build(transport, FakeNic::Frame(input.PickValueInArray({0U, 0U, 1U, 8U, 256U, 300U})));
  if (input.ConsumeIntegralInRange(0, 7) == 0) {
    frame[input.ConsumeIntegralInRange<std::size_t>(0, frame.size() - 1)] = input.ConsumeIntegral<std::uint8_t>();
    frame.resize(input.ConsumeIntegralInRange<std::size_t>(0, frame.size() + 4));
  }
  return frame;
}

namespace tcp = proto::tcp;

/// The connection's own numbers begin at 0, and its peer's just before they wrap.
FakeNic::Frame make_tcp_frame(FuzzedDataProvider& input, const tcp::Connection& to) {
  FakeNic::Frame frame(tcp::kArpFrame_B);
  if (input.ConsumeIntegralInRange(0, 15) == 0) {
    tcp::build_arp({input.ConsumeBool()}, frame);
  } else {
    tcp::Header header;
    header.sequence = (input.ConsumeIntegralInRange(0U, 15U) * 50) + input.ConsumeIntegralInRange(0U, 2U) - 100;
    header.acknowledgement =
        static_cast<std::uint32_t>(to.sender.acknowledged()) + input.PickValueInArray({0U, 1U, 50U, 100U, ~0U});
    header.flags = input.ConsumeBool() ? tcp::kAck : input.ConsumeIntegral<std::uint8_t>();
    header.window = input.PickValueInArray<std::uint16_t>({0, 1, 300, 0xFFFF});
    if (header.has(tcp::kSyn)) {
      header.mss_B = input.ConsumeIntegral<std::uint8_t>();
      header.window_shift = input.ConsumeIntegral<std::uint8_t>();
    }
    frame.resize(header.payload_offset_B() + input.PickValueInArray({0U, 0U, 1U, 50U, 100U, 600U}));
    tcp::seal(header, frame);
  }
  if (input.ConsumeIntegralInRange(0, 7) == 0) {
    frame[input.ConsumeIntegralInRange<std::size_t>(0, frame.size() - 1)] = input.ConsumeIntegral<std::uint8_t>();
    frame.resize(input.ConsumeIntegralInRange<std::size_t>(0, frame.size() + 4));
  }
  return frame;
}

void fuzz_tcp(FuzzedDataProvider& input) {
  constexpr std::uint32_t kBuffer_B = 500;
  tcp::Connection connection({100, kBuffer_B, true, 2, std::chrono::microseconds(1), 3}, {}, {}, 0);
  FakeNic::Frame bytes(kBuffer_B);
  while (input.remaining_bytes() > 0 && !connection.ending()) {
    for (unsigned sent = 0; connection.has_segment(); ++sent) {
      const std::optional piece = connection.take_segment({}).piece;
      sim::ensure(sent < 2 * kBuffer_B && (!piece || piece->length_B <= 100), "TCP sends too much");
      if (piece && piece->length_B > 0) {
        connection.sender.copy(*piece, proto::Bytes(bytes).first(piece->length_B));
      }
    }
    const FakeNic::Frame frame = make_tcp_frame(input, connection);
    const std::optional segment = tcp::parse_segment(frame);
    sim::ensure(!tcp::parse_arp(frame) || !segment, "a frame is of both ARP and TCP");
    if (segment && (tcp::has_valid_checksums(frame) || input.ConsumeBool())) {
      connection.on_segment(*segment, {});
    }
    const std::uint32_t readable_B = connection.readable_B();
    const std::uint32_t space_B = connection.sender.space_B();
    sim::ensure(readable_B <= kBuffer_B && space_B <= kBuffer_B, "TCP outgrew its buffer");
    const int act = input.ConsumeIntegralInRange(0, 15);
    if (act < 4 && readable_B > 0) {
      connection.read(proto::Bytes(bytes).first(readable_B));
      connection.release(readable_B);
    } else if (act < 8 && space_B > 0) {
      connection.sender.write(proto::Bytes(bytes).first(space_B));
      connection.sender.push(space_B, {});
    } else if (act == 8 && connection.sender.deadline() != sim::kNever) {
      connection.on_timeout({});
    } else if (act == 9) {
      connection.sender.close();
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  if (input.ConsumeIntegralInRange(0, 3) == 3) {
    fuzz_tcp(input);
    return 0;
  }
  using enum proto::Operation;
  const auto service = input.PickValueInArray({proto::Service::rc, proto::Service::uc, proto::Service::ud});
  proto::QpAttributes attributes;
  attributes.mtu_B = 256;
  FakeNic nic(service, attributes, {64, input.ConsumeBool() ? 8U : 0U});
  for (int i = 0; i < 4; ++i) {
    const auto operation = input.PickValueInArray({write, send, read, fetch_add});
    nic.post({0, operation, {{FakeNic::kBase, operation == fetch_add ? 8U : 264U, FakeNic::kKey}}});
    nic.receives.push_back({0, {{FakeNic::kBase, 100, FakeNic::kKey}, {FakeNic::kBase + 65036, 500, FakeNic::kKey}}});
  }
  capture::CaptureCheck check;
  while (input.remaining_bytes() > 0) {
    while (nic.next_request() || nic.next_reply()) {
    }
    const FakeNic::Frame frame = make_frame(input, service);
    check.add({frame, input.ConsumeBool()});
    const std::optional datagram = proto::parse_datagram(frame);
    sim::ensure(!datagram || datagram->route.length_B() + datagram->payload.size() <= frame.size(),
                "a datagram outgrew its frame");
    nic.receive(frame);
    if (input.ConsumeIntegralInRange(0, 15) == 0) {
      nic.fire_timer();
    }
  }
  sim::ensure(!check.summary().empty() && nic.completions.size() <= 8, "work completed twice");
  return 0;
}
