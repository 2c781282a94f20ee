#pragma once

#include "models/memory/device_memory_port.h"
#include "sim/register_file.h"
#include "systems/ernic/formats/registers.h"
#include "systems/ernic/hardware/config.h"

namespace nicsim::ernic {

namespace reg = proto::ernic;

/// The crossbar between an ERNIC and its memories. The host reaches the card's through the BAR too. Requests for the
/// host's go through a window if theirs is on.
class MemoryPort final : public memory::DeviceMemoryPort {
 public:
  MemoryPort(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
             const sim::Clock& clock)
      : DeviceMemoryPort(name, scope, config.memory, clock, reg::kCardMemory),
        windows(scope, clock, {1}),
        from_host(
            "from_host", scope.calendar(),
            [this](sim::Payload& payload, sim::Time at) { take_from_host(from_host, payload, at); },
            [this](sim::Payload& payload) { return debug(payload); }) {
    for (unsigned window = 0; window < reg::kWindows; ++window) {
      for (const sim::RegisterSpec& spec : reg::kWindowRegisters) {
        windows.add(spec.moved(window * reg::kWindowStride_B));
      }
    }
  }

  sim::RegisterFile windows;
  sim::MemoryTarget from_host;

 private:
  void redirect(ports::HostRequest& request) override {
    std::uint64_t& address = request.address.value;
    const auto window = static_cast<std::uint32_t>(address >> reg::kWindowBits) % reg::kWindows * reg::kWindowStride_B;
    if (request.operation != ports::HostOperation::interrupt && windows[reg::kWindowControl.moved(window)] != 0) {
      address = (windows[reg::kWindowAddress.moved(window)] / sim::kPage_B * sim::kPage_B) +
                (address % (std::uint64_t{1} << reg::kWindowBits));
    }
  }
};

}  // namespace nicsim::ernic
