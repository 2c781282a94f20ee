#pragma once

#include "software/driver/cmac_driver.h"
#include "software/host.h"

namespace nicsim::workloads {

/// The hosts' part of `boot`: a NIC without firmware gets its CMAC turned on, to be a partner for the link.
inline void boot(software::BareHost& host) {
  for (unsigned nic = 0; nic < host.machine.nics.size(); ++nic) {
    if (!host.machine.nics[nic].has_firmware) {
      const sim::BusAddress bar{host.pci.find(proto::config_space::Class::network, nic).bar.base};
      software::switch_cmac_on({host.machine.cpu, bar + proto::nic_registers::kCmacRange.base}, host.machine.port);
    }
  }
}

}  // namespace nicsim::workloads
