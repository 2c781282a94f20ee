#include "systems/tcp/offload.h"

#include "systems/tcp/hardware/bench.h"
#include "systems/tcp/hardware/engine.h"

namespace nicsim::tcp {
namespace {

constexpr sim::Cycles kTcpRegisterCycles{8};

class TcpOnNic final : public nic::Offload {
 public:
  TcpOnNic(const Config& config, nic::Parts& parts)
      : engine_(parts.scope.child("tcp"), config, parts.link, kTcpRegisterCycles),
        bench_(parts.scope.child("tcp").child("user"), config, engine_, kTcpRegisterCycles) {
    parts.add_to_bar("TCP", proto::tcp_registers::kEngineRange, engine_.registers);
    parts.add_to_bar("TCP_BENCH", proto::tcp_registers::kBenchRange, bench_.registers);
    MacShare& mac = engine_.mac;
    std::exchange(parts.mac_tx, &mac.mac_tx)->bind(mac.roce_tx);
    std::exchange(parts.pause, &mac.mac_pause)->bind(mac.roce_pause);
    mac.roce_rx.bind(*std::exchange(parts.mac_rx, &mac.mac_rx));
    parts.streams = &engine_;
  }

  void reset() override {
    engine_.reset();
    bench_.reset();
  }

 private:
  Engine engine_;
  Bench bench_;
};

}  // namespace

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const bool is_enabled = node.flag({"nic.tcp.enabled", "false", "false|true", sim::Origin::assumed,
                                     "A TCP/IP engine shares the MAC, as in EasyNet"});
  return is_enabled ? &node.keep<OffloadConfig>(node) : nullptr;
}

void OffloadConfig::check(const link::Config& link) const {
  engine.check();
  if (link.ip != link::IpVersion::v4 || link.vlan != 0) {
    throw sim::InputError("the TCP engine has neither IPv6 nor VLAN tags; leave out link.ip and link.vlan");
  }
}

std::unique_ptr<nic::Offload> OffloadConfig::build(nic::Parts& parts) const {
  return std::make_unique<TcpOnNic>(engine, parts);
}

}  // namespace nicsim::tcp
