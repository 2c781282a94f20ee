#pragma once

#include "models/cmac/config.h"
#include "models/dma/coalescer.h"
#include "models/dma/data_cache.h"
#include "models/firmware/config.h"
#include "models/iommu/config.h"
#include "models/link/config.h"
#include "models/network/headroom.h"
#include "models/nic/front_end.h"
#include "models/pcie/dma_config.h"
#include "models/roce/config.h"

namespace nicsim::nic {

/// The parameters of a node's NICs: the sections `nic` and `cmac`. Those of the engine stand directly in `nic`.
struct Config : roce::Config {
  Config(const sim::Params& node, const attach::Config& its_host_link);

  const attach::Config& host_link;
  FrontEndConfig front_end;
  cmac::Config cmac;
  /// The offloads that the node has switched on, in the order in which they are built.
  std::vector<std::pair<const OffloadKind*, const OffloadConfig*>> offloads;
  iommu::TranslatorConfig tlb{params.child("tlb").present_if(!host_link.translates(), host_link.instead_of_tlb),
                              iommu::Place::nic, "512", "4"};
  bool has_ats = host_link.on_pcie(params.child("ats"))
                     .flag({"enabled", "false", "false|true", assumed,
                            "The NIC caches the IOMMU's translations, and sends physical addresses"});
  iommu::TranslatorConfig ats{host_link.on_pcie(params.child("ats")).when(has_ats, "nic.ats.enabled=true"),
                              iommu::Place::ats, "512", "4"};
  dma::CoalescerConfig coalescer{params.child("coalescer")};
  dma::DataCacheConfig data_cache{params.child("data_cache")};
  pcie::DmaConfig dma{host_link.on_pcie(params.child("dma"))};
  firmware::Config firmware{params.child("firmware")};
  sim::Time reset_time =
      params.time({"reset_time", "10us", "1ns..100ms", assumed, "The least time that a reset takes"});

  /// Refuses parameters that do not fit together, and lets the front end size the blocks that it decides.
  void settle(const link::Config& link);
  /// The checks that need the rate and the round trip of the node's own link.
  void check_port(const link::Config& link) const;
  /// Reports the processor's parameters as idle, for a NIC that is built with no firmware.
  void note_no_firmware() const;

  /// The TLB stays off if the front end takes bus addresses, or if the host translates.
  [[nodiscard]] bool has_tlb() const { return front_end.limits.has_page_table && !host_link.translates(); }
  [[nodiscard]] bool firmware_serves_misses() const {
    return tlb.miss_handler == iommu::MissHandler::firmware || tlb.miss_handler == iommu::MissHandler::asip;
  }
  [[nodiscard]] bool needs_firmware() const { return firmware_serves_misses() || firmware.sees_packets; }
  /// The entries of all caches and TLBs of one NIC.
  [[nodiscard]] std::uint64_t cache_entries() const;
  /// How quickly the NIC obeys a pause on that link.
  [[nodiscard]] network::Reaction reaction(const link::Config& link) const;

 private:
  Config(const sim::Params& node, const attach::Config& its_host_link, FrontEndConfig its_front_end);
};

/// How the driver or the firmware is to set up the port.
software::PortSettings port_settings(const cmac::Config& mac, const link::Config& link);

}  // namespace nicsim::nic
