#include "systems/tcp/hardware/mac_share.h"
#include "tests/support/test.h"

namespace nicsim::tcp {
namespace {

using std::chrono::nanoseconds;

/// Two engines with frames of 100 ns, and a MAC that has room for all. TCP's are the shorter ones.
struct SharedMac : sc_core::sc_module {
  SharedMac(const sc_core::sc_module_name& name, const sim::Scope& scope, const link::Config& link)
      : sc_module(name),
        share(
            scope, sim::Clock({250'000'000}), link, [](sim::Time /*at*/, ports::Frame& /*frame*/) {},
            [this](std::uint32_t length_B) { tcp_freed_B += length_B; }),
        start(scope.calendar(), [this, scope] {
          tx.reply({}, {10000});
          for (int i = 0; i < 4; ++i) {
            roce_tx.send(nanoseconds(10), {scope.buffers().take(200), nanoseconds(100)});
            share.send(nanoseconds(10), {scope.buffers().take(100), nanoseconds(100)});
          }
          pause.reply(nanoseconds(350), {1U << 3U});
          pause.reply(nanoseconds(996), {0});
        }) {
    share.mac_tx.bind(tx);
    share.mac_pause.bind(pause);
    rx.bind(share.mac_rx);
    roce_tx.bind(share.roce_tx);
    roce_pause.bind(share.roce_pause);
    share.roce_rx.bind(roce_rx);
    start.wake_at({});
  }

  std::string sent;
  std::int64_t roce_space_B = 0, tcp_freed_B = 0;
  MacShare share;
  sim::Target<ports::TransmitStream> tx{"tx", [this](sim::Time at, ports::Frame& frame) {
                                          sent += (frame.buffer->size() == 200 ? " R" : " T") +
                                                  std::to_string(at / nanoseconds(1));
                                        }};
  sim::Target<ports::PauseSignals> pause{"pause", {}};
  sim::Initiator<ports::ReceiveStream> rx{"rx"};
  sim::Initiator<ports::TransmitStream> roce_tx{
      "roce_tx", [this](sim::Time /*at*/, ports::FifoSpace space) { roce_space_B += space.bytes; }};
  sim::Initiator<ports::PauseSignals> roce_pause{"roce_pause",
                                                 [](sim::Time /*at*/, ports::PauseSignals::Reply /*paused*/) {}};
  sim::Target<ports::ReceiveStream> roce_rx{"roce_rx", {}};
  sim::Process start;
};

TEST_CASE("TCP and RoCE take turns at the MAC, and a pause of RoCE's priority lets TCP go on") {
  sim::Simulation simulation;
  sim::Settings settings;
  const SharedMac mac("mac", sim::Scope(simulation, "nic"), link::Config{sim::Params(settings).child("link")});
  simulation.run();
  CHECK(mac.sent == " R10 T110 R210 T310 T410 T510 R1000 R1100");
  CHECK(mac.roce_space_B == 10000 + (4 * 200));
  CHECK(mac.tcp_freed_B == 400);
}

}  // namespace
}  // namespace nicsim::tcp
