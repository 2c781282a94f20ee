#include "platforms/builder/idle_keys.h"

#include <fmt/format.h>

namespace nicsim::platforms {
namespace {

using pcie::DeviceKind;

constexpr std::string_view kTranslatorKeys =
    "entries ways replacement max_page_size lookup_cycles walkers walk_cache_entries step_cycles prefetch_pages";

void mark_idle_in_pcie_tree(const NodeConfig& node) {
  const sim::Params& pcie = node.pcie.params;
  const pcie::Topology& tree = node.topology;
  node.gpu.params.only_if(node.gpu.is_enabled, "bar_size clock interface_cycles memory.* page_size read_* write_*",
                          "gpu.enabled=true");
  pcie.only_if(node.gpu.is_enabled, "gpu*", "gpu.enabled=true");
  for (const pcie::Device* unused : tree.unused_switches()) {
    pcie.only_if(false, unused->name + ".*",
                 fmt::format("a device below it, as with pcie.nic0.parent={}", unused->name));
  }
  pcie.only_if(!tree.all(DeviceKind::pcie_switch).empty(), "switch_latency completion_headers completion_data",
               "a PCIe switch, as with pcie.nic0.parent=switch0");
  const auto require_user = [&](const char* name, auto member) {
    const auto has_it = [&](DeviceKind kind) {
      return std::ranges::any_of(tree.all(kind),
                                 [&](const pcie::Device* device) { return device->link.*member == node.pcie.*member; });
    };
    pcie.only_if(has_it(DeviceKind::nic) || has_it(DeviceKind::gpu) || has_it(DeviceKind::pcie_switch), name,
                 "a link that has none of its own");
  };
  require_user("gen", &pcie::Config::generation);
  require_user("lanes", &pcie::Config::lanes);
  require_user("link_latency", &pcie::Config::link_latency);
  const auto is_far = [](const pcie::Device* device) { return device->socket != 0; };
  node.host.socket_link.params.only_if(std::ranges::any_of(tree.below(nullptr), is_far), "peer_bandwidth",
                                       "a device on socket1, as with pcie.gpu0.parent=socket1");
}

void mark_idle_in_translation(const NodeConfig& node) {
  const pcie::Topology::Devices nics = node.topology.all(DeviceKind::nic);
  const sim::Params& iommu = node.iommu.params;
  iommu.only_if(node.iommu.is_enabled, fmt::format("{} read_slots invalidation_*", kTranslatorKeys),
                "iommu.enabled=true");
  for (const pcie::Device* nic : nics) {
    node.pcie.params.only_if(node.iommu.is_enabled, nic->name + ".pass_through", "iommu.enabled=true");
  }
  const bool translates = std::ranges::any_of(nics, [&](const pcie::Device* nic) { return node.is_translated(*nic); });
  const char* need = node.iommu.is_enabled ? "a NIC that has no pass_through" : "iommu.enabled=true";
  iommu.only_if(translates,
                "entries ways replacement max_page_size walk* step_cycles prefetch_pages invalidation_flushes", need);
  node.pcie.params.only_if(translates, "relaxed_ordering", fmt::format("{}: writes pass each other only there", need));
  node.ats.params.only_if(node.has_ats, kTranslatorKeys, "nic.ats.enabled=true");
  node.ats.params.only_if(translates || !node.has_ats, "*", need);
  node.host.params.only_if(node.tlb.miss_handler == iommu::MissHandler::host, "walk_time", "nic.tlb.miss_handler=host");
}

void mark_idle_in_nic(const NodeConfig& node) {
  const bool is_ernic = node.model == NicModel::ernic;
  const sim::Params& nic = node.nic.params;
  nic.only_if(is_ernic, "ernic.*", "nic.model=ernic");
  nic.only_if(!is_ernic, "tlb.* cc.* contexts.* firmware.* data_cache.* push_size max_reads atomics receive_prefetch",
              "a NIC other than an ERNIC");
  node.host.params.only_if(!is_ernic, "page_fault_time", "a NIC other than an ERNIC");
  nic.only_if(node.nic.transport().selective_window > 0, "selective_window", "nic.recovery=selective_repeat");
  const roce::Algorithm algorithm = node.nic.congestion.algorithm;
  nic.only_if(algorithm == roce::Algorithm::delay, "cc.delay_*", "nic.cc.algorithm=delay");
  nic.only_if(algorithm == roce::Algorithm::dcqcn,
              "cc.rpg_* cc.dce_* cc.rate_* cc.clamp_* cc.cnp_* cc.initial_* cc.min_*", "nic.cc.algorithm=dcqcn");
}

void mark_idle_in_switches(const Design& design) {
  const sim::Params& switches = design.switches.params;
  const link::Config& link = design.link;
  switches.only_if(design.graph.switches() > 0, "*", "a switch; try --set network.topology=star");
  switches.only_if(!design.suet, "ecn*", "RoCE: SUE-T has no congestion control");
  switches.only_if(design.switches.has_ecn, "ecn_*", "switch.ecn=true");
  switches.only_if(!design.suet || !link.has_credits(), "alpha_percent", "PFC or lossy traffic");
  const bool pauses = link.flow_control == link::FlowControl::pfc || link.flow_control == link::FlowControl::pause;
  switches.only_if(pauses, "xon_gap headroom", "PFC");
  switches.only_if(link.flow_control != link::FlowControl::off, "watchdog", "link.flow_control other than off");
  switches.only_if(link.has_link_layer(), "mac_cycles", "LLR or CBFC");
}

void mark_idle_in_network(const Design& design) {
  using network::Topology;
  const sim::Params& network = design.network.params;
  const link::Config& link = design.link;
  const Topology topology = design.network.topology;
  network.only_if(topology == Topology::leaf_spine, "leaves spines", "network.topology=leaf_spine");
  network.only_if(topology == Topology::fat_tree, "radix", "network.topology=fat_tree");
  const auto any_link = [&](const auto& holds) {
    return design.network.file.empty() && std::ranges::any_of(design.graph.links(), holds);
  };
  network.only_if(any_link([&](const network::Link& edge) {
                    return edge.ends[0].vertex.is_switch && edge.ends[1].vertex.is_switch &&
                           edge.rate.bps == design.network.uplink_bps.value_or(edge.rate.bps);
                  }),
                  "uplink_rate", "links between switches that have no rate of their own");
  link.params.only_if(any_link([&](const network::Link& edge) { return edge.rate.bps == link.rate.bps; }), "rate",
                      "a link that has no rate of its own");
  link.params.only_if(any_link([&](const network::Link& edge) { return edge.delay == link.delay; }), "delay",
                      "a link that has no delay of its own");
  link.params.only_if(link.retry.is_enabled, "llr.buffer llr.replay_* llr.ack_*", "link.llr.enabled=true");
  link.params.only_if(link.has_credits(), "cbfc.*", "link.flow_control=cbfc");
  link.params.only_if(link.has_credits() || link.flow_control == link::FlowControl::pfc, "more_lossless",
                      "link.flow_control=pfc or cbfc");
}

}  // namespace

void mark_idle_keys(const NodeConfig& node) {
  mark_idle_in_nic(node);
  node.host.socket_link.params.only_if(node.sockets() > 1, "*", "a second socket, as with host.buffer_socket=1");
  mark_idle_in_translation(node);
  mark_idle_in_pcie_tree(node);
}

void mark_idle_keys(const Design& design) {
  mark_idle_in_switches(design);
  mark_idle_in_network(design);
  for (const XpuConfig& xpu : design.xpus) {
    xpu.endpoint.params.only_if(design.suet->resends, "resend_buffer", "suet.resend=true");
  }
  for (const NodeConfig& node : design.nodes) {
    node.nic.params.only_if(design.link.flow_control != link::FlowControl::off, "xoff_percent xon_percent",
                            "link.flow_control other than off");
    node.nic.params.only_if(design.link.vlan != 0, "cc.cnp_802p_prio", "link.vlan");
  }
  for (unsigned node = 0; node < design.nodes.size(); ++node) {
    const cmac::Config& mac = design.nodes[node].cmac;
    mac.params.only_if(mac.uses_rs544(design.link_of(node).rate), "rs544_cycles", "cmac.fec=rs544");
  }
}

}  // namespace nicsim::platforms
