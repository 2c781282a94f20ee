#include "software/exec/kernel.h"

#include "proto/wire/cm_message.h"

namespace nicsim::exec {

bool is_wildcard(const guest::Gid& gid) { return gid == guest::Gid{} || gid == proto::cm::gid_of({}); }

bool is_loopback(const guest::Gid& gid) {
  constexpr guest::Gid kV6Loopback = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  const proto::IpAddress address = proto::cm::address_of(gid);
  return address.is_v6 ? gid == kV6Loopback : address.bytes[0] == 127;
}

Kernel::Kernel(software::Host& its_host, Directory& its_directory) : host(its_host), directory(its_directory) {
  std::ranges::transform(host.machine.gpus, std::back_inserter(memories), &software::GpuInfo::memory);
  for (unsigned nic = 0; nic < host.devices.size(); ++nic) {
    const Station station{host.node, nic, device(nic).driver().address(), facts(nic).gid,
                          proto::cm::gid_of(software::address_of(host.node, nic, false).ip)};
    its_directory[station.gid] = its_directory[station.ipv4] = station;
    host.cpu.start_daemon([this, nic] { serve_interrupts(nic); });
  }
}

guest::NicFacts Kernel::facts(unsigned nic) const {
  const software::PortAddress address = device(nic).driver().address();
  // A modified EUI-64, as Linux makes of a MAC address.
  const proto::MacAddress& mac = address.mac;
  const std::array<std::uint8_t, 8> guid = {
      static_cast<std::uint8_t>(mac[0] ^ 2U), mac[1], mac[2], 0xFF, 0xFE, mac[3], mac[4], mac[5]};
  return {proto::cm::gid_of(address.ip), proto::FieldReader(guid).u64(), host.machine.port.rate.bps,
          device(nic).active_mtu_B(),    device(nic).max_reads(),        device(nic).driver().info().limits};
}

void Kernel::serve_interrupts(unsigned nic) {
  using enum proto::EventKind;
  while (true) {
    const proto::Event event = device(nic).wait_for_event();
    const Source source = event.kind == completion || event.kind == cq_overrun ? Source::cq
                          : event.kind == srq_limit_reached                    ? Source::srq
                                                                               : Source::qp;
    if (const auto found = handlers.find({nic, source, event.source}); found != handlers.end()) {
      found->second(event.kind);
    }
  }
}

proto::AddressHandle Kernel::path_to(unsigned nic, const guest::Gid& gid) {
  const Station* station = reachable(nic, gid);
  require(station != nullptr, ENETUNREACH, "the GID is not that of the NIC with this one's number on any node");
  if (!paths_.contains({nic, gid})) {
    paths_[{nic, gid}] = device(nic).create_address_handle(station->port);
  }
  return paths_[{nic, gid}];
}

}  // namespace nicsim::exec
