#include "systems/tcp/software/driver.h"

#include "systems/tcp/formats/registers.h"

namespace nicsim::software {

proto::tcp::Ipv4 tcp_address_of(unsigned node) { return proto::tcp::Ipv4{word_of(address_of(node, 0, false).ip, 0)}; }

void bring_up_tcp(Host& host) {
  namespace tcp = proto::tcp_registers;
  const RegisterWindow engine(host.cpu, host.device.driver().bar + tcp::kEngineRange.base);
  engine.write(tcp::kMac, proto::number_of(address_of(host.node, 0, false).mac));
  engine.write(tcp::kIp, static_cast<std::uint32_t>(tcp_address_of(host.node)));
  // The writes are posted, and have landed once a read has followed them.
  static_cast<void>(engine.read(tcp::kIp));
}

}  // namespace nicsim::software
