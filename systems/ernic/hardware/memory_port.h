#pragma once

#include "models/memory/device_memory_port.h"
#include "sim/register_file.h"
#include "systems/ernic/hardware/config.h"

namespace nicsim::ernic {

/// The crossbar between an ERNIC and its memories. The host reaches the card's through the BAR too. Requests for the
/// host's go through a window if theirs is on.
class MemoryPort final : public memory::DeviceMemoryPort {
 public:
  MemoryPort(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
             const sim::Clock& clock);

  sim::RegisterFile windows;
  sim::MemoryTarget from_host;

 private:
  void redirect(ports::HostRequest& request) override;
};

}  // namespace nicsim::ernic
