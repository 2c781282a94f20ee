#pragma once

#include <deque>
#include <string>
#include <vector>

#include "models/cmac/config.h"
#include "models/dma/coalescer.h"
#include "models/dma/data_cache.h"
#include "models/ernic/config.h"
#include "models/firmware/config.h"
#include "models/gpu/gpu.h"
#include "models/host/config.h"
#include "models/iommu/iommu.h"
#include "models/link/config.h"
#include "models/network/graph.h"
#include "models/pcie/dma_adapter.h"
#include "models/pcie/topology.h"
#include "models/roce/config.h"

namespace nicsim::platforms {

enum class NicModel : std::uint8_t { reference, ernic };

struct NodeConfig {
  explicit NodeConfig(sim::Params its_params) : params(std::move(its_params)) {}

  sim::Params params;

  host::Config host{params.child("host")};
  iommu::Config iommu{params.child("iommu")};
  pcie::Config pcie{params.child("pcie")};
  gpu::Config gpu{params.child("gpu")};
  pcie::Topology topology{pcie, gpu.is_enabled};
  roce::Config nic{params.child("nic")};
  iommu::TranslatorConfig tlb{params.child("nic.tlb"), iommu::Place::nic, "512", "4"};
  bool has_ats = params.flag({"nic.ats.enabled", "false", "false|true", sim::Origin::assumed,
                              "The NIC caches the IOMMU's translations, and sends physical addresses"});
  iommu::TranslatorConfig ats{params.child("nic.ats"), iommu::Place::ats, "512", "4"};
  dma::CoalescerConfig coalescer{params.child("nic.coalescer")};
  dma::DataCacheConfig data_cache{params.child("nic.data_cache")};
  pcie::DmaConfig dma{params.child("nic.dma")};
  cmac::Config cmac{params.child("cmac")};
  NicModel model = params.choice<NicModel>({"nic.model", "reference", "reference|ernic", sim::Origin::assumed,
                                            "The registers, queues and driver: our own, or those of AMD's ERNIC"});
  sim::Time reset_time =
      params.time({"nic.reset_time", "10us", "1ns..100ms", sim::Origin::assumed, "The least time that a reset takes"});
  firmware::Config firmware{params.child("nic.firmware")};
  ernic::Config ernic{params.child("nic.ernic")};

  void check() const;

  [[nodiscard]] bool firmware_serves_misses() const {
    return tlb.miss_handler == iommu::MissHandler::firmware || tlb.miss_handler == iommu::MissHandler::asip;
  }
  /// If so, it runs the shipped firmware unless it is given another.
  [[nodiscard]] bool needs_firmware() const { return firmware_serves_misses() || firmware.sees_packets; }

  [[nodiscard]] bool is_translated(const pcie::Device& its_nic) const {
    return iommu.is_enabled && !its_nic.passes_through;
  }
  [[nodiscard]] bool uses_ats(const pcie::Device& its_nic) const { return has_ats && is_translated(its_nic); }
};

/// A platform with every parameter read and checked, before any of it is built.
class Design {
 public:
  /// Each override is `KEY=VALUE`. Throws an InputError.
  Design(const std::string& name_or_path, const std::vector<std::string>& overrides);
  Design(const Design&) = delete;
  Design& operator=(const Design&) = delete;

  sim::Settings settings;
  std::string name;
  std::string description;
  link::Config link;
  network::Config network;
  network::SwitchConfig switches;
  network::Graph graph;
  std::deque<NodeConfig> nodes;

  /// With the rate of that node's links.
  [[nodiscard]] link::Config link_of(unsigned node) const;

 private:
  unsigned count_nodes();
  void join_nodes(std::size_t nics);
  void warn_of_idle_keys();
};

}  // namespace nicsim::platforms
