// Frames into the parsers, the capture check, and both sides of a QP.

#include <fuzzer/FuzzedDataProvider.h>

#include "capture/capture_check.h"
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

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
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
