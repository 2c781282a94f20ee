#pragma once

#include "models/ports/host_port.h"
#include "sim/clock.h"
#include "sim/firings.h"
#include "sim/memory_socket.h"
#include "sim/random.h"
#include "sim/simulation.h"

namespace nicsim::attach {

/// Which of the flits or blocks of one direction get a bad CRC.
struct LineErrors {
  double rate = 0;
  /// The one unit that is damaged, counted from 1. Zero names none.
  std::uint64_t number = 0;
  sim::Random random{0};
  sim::Firings firings{};

  /// The same errors for one of several lines, with numbers of its own.
  LineErrors for_next_line() { return {rate, number, sim::Random(random.next()), firings}; }
};

/// The clocks at the two ends of a link, and the width of the NIC's datapath.
struct Clocks {
  sim::Clock host, nic;
  std::uint32_t nic_width_B = 0;
};

inline const sim::FaultKind kLineErrors{
    .action = "link_error",
    .keys = "node slot rate",
    .check =
        [](const sim::Fault& fault) {
          fault.require(fault.number("slot") || fault.rate(),
                        "say where and which, as in link_error:node=0,rate=1e-3 or link_error:node=0,slot=500");
          if (fault.rate() > 0.1) {
            throw sim::InputError(
                "a link with more than a tenth of its slots bad would retrain, which is not modelled; lower the rate");
          }
        },
    .if_absent = "the node's host link is PCIe; use pcie_error"};

/// What joins one NIC to its host in place of a PCIe tree: both ends of the link, and the logic behind each.
///
/// Such a link keeps no order of its own, so the data check lets writes land in any order. `DmaEngine` is a host port
/// that keeps the promises of `ports::Ordering` by waiting for responses.
class HostLink : public sc_core::sc_module {
 public:
  HostLink(const sc_core::sc_module_name& name, const sim::Scope& scope) : sc_module(name) {
    scope.fault_point(kLineErrors, [this](const sim::Fault& fault, sim::Random random) {
      inject({fault.rate().value_or(0), fault.number("slot").value_or(0), random, fault.firings});
    });
  }

  /// Takes the NIC's DMA. The reply to a write says that it has taken effect.
  virtual sim::Target<ports::HostPort>& dma() = 0;
  /// Reaches the NIC's registers, by offsets into its BAR.
  virtual sim::MemoryInitiator& bar() = 0;
  /// Takes all of the processor's accesses to devices, by bus address. The NIC's BAR is `address_map::kAttachedBar`.
  virtual sim::MemoryTarget& mmio() = 0;
  /// Reaches host memory, by physical address.
  virtual sim::MemoryInitiator& memory() = 0;
  /// Sends interrupts to the processor.
  virtual sim::MemoryInitiator& interrupts() = 0;

  /// While the NIC is in reset, requests that have not begun end as `aborted`.
  virtual void set_in_reset(bool is_in_reset) = 0;
  /// Damages both directions, each with numbers of its own from `errors.random`. A counter named `crc_errors` shows
  /// them.
  virtual void inject(LineErrors errors) = 0;
};

}  // namespace nicsim::attach
