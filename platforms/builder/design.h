#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "models/cmac/config.h"
#include "models/dma/coalescer.h"
#include "models/dma/data_cache.h"
#include "models/firmware/config.h"
#include "models/gpu/gpu.h"
#include "models/host/config.h"
#include "models/iommu/iommu.h"
#include "models/link/config.h"
#include "models/network/headroom.h"
#include "models/nic/offloads.h"
#include "models/pcie/dma_adapter.h"
#include "models/pcie/topology.h"
#include "models/roce/config.h"
#include "platforms/builder/host_links.h"
#include "systems/card/hardware/config.h"
#include "systems/ernic/hardware/config.h"
#include "systems/suet/hardware/config.h"

namespace nicsim::platforms {

enum class NicModel : std::uint8_t { reference, ernic };

struct NodeConfig {
  explicit NodeConfig(sim::Params its_params) : params(std::move(its_params)) {}

  sim::Params params;

  host::Config host{params.child("host")};
  HostLinkConfig host_link{params};
  [[nodiscard]] sim::Params of_pcie(std::string_view name) const {
    return params.child(name).present_if(host_link.is_pcie(),
                                         "it needs host.link=pcie; leave it out, or start from the platform roce100");
  }
  iommu::Config iommu{of_pcie("iommu")};
  pcie::Config pcie{of_pcie("pcie")};
  gpu::Config gpu{of_pcie("gpu")};
  pcie::Topology topology{pcie, gpu.is_enabled};
  roce::Config nic{params.child("nic")};
  iommu::TranslatorConfig tlb{
      params.child("nic.tlb").present_if(!host_link.translates(),
                                         "on OpenCAPI the host translates; use the keys of opencapi.mmu"),
      iommu::Place::nic, "512", "4"};
  bool has_ats = of_pcie("nic.ats").flag({"enabled", "false", "false|true", sim::Origin::assumed,
                                          "The NIC caches the IOMMU's translations, and sends physical addresses"});
  iommu::TranslatorConfig ats{of_pcie("nic.ats"), iommu::Place::ats, "512", "4"};
  dma::CoalescerConfig coalescer{params.child("nic.coalescer")};
  dma::DataCacheConfig data_cache{params.child("nic.data_cache")};
  pcie::DmaConfig dma{of_pcie("nic.dma")};
  cmac::Config cmac{params.child("cmac")};
  NicModel model = params.choice<NicModel>({"nic.model", "reference", "reference|ernic", sim::Origin::assumed,
                                            "The registers, queues and driver: our own, or those of AMD's ERNIC"});
  sim::Time reset_time =
      params.time({"nic.reset_time", "10us", "1ns..100ms", sim::Origin::assumed, "The least time that a reset takes"});
  firmware::Config firmware{params.child("nic.firmware")};
  ernic::Config ernic{of_pcie("nic.ernic")};
  const card::Memories& card = params.keep<card::Memories>(params);
  nic::OffloadConfigs offloads = nic::read_offloads(params);

  void check() const;
  /// Sizes the blocks whose keys an ERNIC does not take. It comes after `check`.
  void fit_to_ernic();

  [[nodiscard]] bool firmware_serves_misses() const {
    return tlb.miss_handler == iommu::MissHandler::firmware || tlb.miss_handler == iommu::MissHandler::asip;
  }
  /// If so, it runs the shipped firmware unless it is given another.
  [[nodiscard]] bool needs_firmware() const { return firmware_serves_misses() || firmware.sees_packets; }

  /// An ERNIC takes bus addresses, and on OpenCAPI the host translates.
  [[nodiscard]] bool has_tlb() const { return model != NicModel::ernic && !host_link.translates(); }
  [[nodiscard]] unsigned sockets() const;

  [[nodiscard]] bool is_translated(const pcie::Device& its_nic) const {
    return host_link.translates() || (iommu.is_enabled && !its_nic.passes_through);
  }
  [[nodiscard]] bool uses_ats(const pcie::Device& its_nic) const { return has_ats && is_translated(its_nic); }
};

/// A node that is an XPU: a SUE-T endpoint in front of a GPU's memory, with no host.
struct XpuConfig {
  explicit XpuConfig(const sim::Params& params)
      : endpoint{params.child("xpu")}, memory(gpu::memory_config(params.child("gpu"))) {}

  xpu::Config endpoint;
  memory::Config memory;
};

/// A platform with every parameter read and checked, before any of it is built.
class Design {
 public:
  /// Keys and values that a workload asks of nodes with NICs. They override a shipped platform, and never the user.
  using Needs = std::vector<std::pair<std::string, std::string>>;

  /// Each override is `KEY=VALUE`. Throws an InputError.
  Design(const std::string& name_or_path, const std::vector<std::string>& overrides, const Needs& needs = {});
  Design(const Design&) = delete;
  Design& operator=(const Design&) = delete;

  sim::Settings settings;
  std::string name;
  std::string description;
  link::Config link;
  network::Config network;
  network::SwitchConfig switches;
  network::Graph graph;
  /// The nodes are all whole machines, or all XPUs that speak `suet`.
  std::deque<NodeConfig> nodes;
  std::deque<XpuConfig> xpus;
  std::optional<xpu::ProtocolConfig> suet;

  /// What the user should know before trusting a run: idle settings, and what the network or a standard has against it.
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Every file that the results depend on, such as a topology file or a kernel's library.
  [[nodiscard]] const std::set<std::string>& files() const { return settings.files(); }

  /// Throws an InputError if the nodes are XPUs, which `user` cannot do with.
  void require_nics(std::string_view user) const;

  // design_links.cpp
  /// With the rate of that node's links.
  [[nodiscard]] link::Config link_of(unsigned node) const;

  [[nodiscard]] link::Config link_of(const network::Link& edge) const;
  [[nodiscard]] network::Reaction reaction_of(network::Vertex vertex) const;
  /// `suet.timeout`, with `auto` worked out.
  [[nodiscard]] sim::Time suet_timeout() const;

 private:
  unsigned count_nodes();
  void add_machines(unsigned count);
  void add_xpus(unsigned count);
  void join_nodes(std::size_t nics);
  void refuse_links_beside_file() const;

  // design_links.cpp
  void find_round_trips();
  void check_link_layer();
};

}  // namespace nicsim::platforms
