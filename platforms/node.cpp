#include "platforms/node.h"

#include "proto/device/address_map.h"

namespace nicsim::platforms {
namespace {

namespace map = proto::address_map;
namespace reg = proto::nic_registers;

software::PortSettings port_settings(const cmac::Config& mac, const link::Config& link) {
  const cmac::Fec fec = mac.chosen_fec();
  const unsigned classes = link.flow_control == link::FlowControl::pfc     ? 1U << link.priority
                           : link.flow_control == link::FlowControl::pause ? proto::kGlobalPauseMask
                                                                           : 0U;
  return {.mtu_B = link.mtu_B,
          .priority = link.priority,
          .pause_classes = static_cast<std::uint16_t>(classes),
          .has_fec = fec != cmac::Fec::off,
          .corrects_errors = fec == cmac::Fec::correct,
          .indicates_errors = fec == cmac::Fec::correct || fec == cmac::Fec::detect,
          .uses_ipv6 = link.ip == link::IpVersion::v6,
          .vlan = link.vlan};
}

}  // namespace

Nic::Nic(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config,
         const link::Config& link)
    : sc_module(name),
      endpoint("endpoint", node.child("nic"), node.child("pcie").part("nic"), config.pcie, config.dma,
               {sim::Clock(config.nic.clock), config.nic.width_B()}, map::kNicBar),
      tlb("tlb", node.child("nic.tlb"), config.tlb, sim::Clock(config.nic.clock)),
      engine("engine", node.child("nic"), config.nic),
      mac("mac", node.child("cmac"), config.cmac, link.rate, link.mtu_B),
      bar_("bar", node.calendar(), {reg::kEngineRange, reg::kTlbRange, reg::kCmacRange}) {
  engine.host().bind(tlb.core);
  tlb.bus.bind(endpoint.host);
  engine.mac_tx().bind(mac.tx.user);
  engine.pause().bind(mac.pause);
  mac.rx.user.bind(engine.mac_rx());
  endpoint.completer.socket.bind(bar_.in);
  bar_.out[0].bind(engine.registers());
  bar_.out[1].bind(tlb.registers());
  bar_.out[2].bind(mac.registers.socket);
}

Node::Node(const sc_core::sc_module_name& name, const sim::Scope& scope, const NodeConfig& config,
           const link::Config& link, Identity identity)
    : sc_module(name),
      memory("memory", scope.child("host.memory"), config.host.memory, map::kHostMemory),
      processor("processor", scope.child("cpu"), config.host, memory.storage),
      nic("nic", scope, config, link),
      iommu_("iommu", scope.child("iommu"), config.iommu, sim::Clock(config.host.clock), map::kInterrupts),
      root_("root", scope.child("pcie").part("root"), config.pcie, sim::Clock(config.host.clock), map::kInterrupts),
      // The root complex gets whole bus addresses, and everything that the IOMMU does not claim.
      mmio_("mmio", scope.calendar(), {map::kIommuRegisters, {0, map::kNicBar.base + map::kNicBar.size_B}}),
      machine_{identity.index,
               identity.seed,
               scope,
               processor,
               config.host.costs,
               memory.storage,
               config.host.page_B,
               nullptr,
               config.gpu.page_B,
               config.iommu.is_enabled,
               port_settings(config.cmac, link),
               std::move(identity.unmapped_pages)} {
  processor.mmio.bind(mmio_.in);
  mmio_.out[0].bind(iommu_.registers());
  mmio_.out[1].bind(root_.mmio);
  root_.to_iommu.bind(iommu_.in);
  iommu_.out.bind(root_.from_iommu);
  root_.memory().bind(memory.socket);
  root_.interrupts.bind(processor.interrupts);
  if (!config.gpu.is_enabled) {
    root_.port.bind(nic.endpoint.port);
    return;
  }
  gpu_ = std::make_unique<gpu::Gpu>("gpu", scope.child("gpu"), scope.child("pcie").part("gpu"), config.gpu, config.pcie,
                                    map::kGpuBar);
  switch_ =
      std::make_unique<pcie::Switch>("switch", scope.child("pcie").part("switch"), config.pcie,
                                     std::vector<pcie::Switch::Device>{{"nic", pcie::DeviceId::nic, map::kNicBar},
                                                                       {"gpu", pcie::DeviceId::gpu, map::kGpuBar}});
  root_.port.bind(switch_->upstream());
  nic.endpoint.port.bind(switch_->downstream(0));
  gpu_->port.bind(switch_->downstream(1));
  machine_.gpu_memory = &gpu_->memory.storage;
}

void Node::load(const software::Program& program, software::Barrier& barrier) {
  processor.load([this, &program, &barrier] {
    software::MemoryManager& manager = memory_manager_.emplace(machine_);
    verbs::Device& device = device_.emplace(driver_.emplace(machine_, manager));
    program(host_.emplace(software::Host{machine_.node, processor, manager, device, machine_, barrier}));
  });
}

}  // namespace nicsim::platforms
