#include "platforms/node.h"

#include <fmt/format.h>

#include "proto/device/address_map.h"

namespace nicsim::platforms {
namespace {

namespace map = proto::address_map;
using pcie::DeviceKind;

unsigned sockets_of(const NodeConfig& config) {
  const auto is_far = [](const pcie::Device* device) { return device->socket != 0; };
  return config.host.buffer_socket != 0 || std::ranges::any_of(config.topology.below(nullptr), is_far) ? 2 : 1;
}

std::vector<pcie::RootComplex::RootPort> root_ports(const pcie::Topology& topology) {
  std::vector<pcie::RootComplex::RootPort> ports;
  for (const pcie::Device* device : topology.below(nullptr)) {
    ports.push_back({device->name, device->link, device->socket});
  }
  return ports;
}

}  // namespace

Node::Node(const sc_core::sc_module_name& name, const sim::Scope& scope, const NodeConfig& config,
           const link::Config& link, const Identity& identity)
    : sc_module(name),
      memory("memory", scope.child("host.memory"), config.host.memory,
             {map::host_memory(0).base, sockets_of(config) * map::kSocketMemory_B},
             memory::HostParts{config.host.cache, config.host.socket_link, sockets_of(config)}),
      processor("processor", scope.child("cpu"), config.host, memory.storage),
      iommu_("iommu", scope.child("iommu"), config.iommu, sim::Clock(config.host.clock)),
      root_("root", scope.child("pcie").part("root"), root_ports(config.topology), sim::Clock(config.host.clock),
            {config.host.socket_link.latency, config.host.socket_link.peer_bandwidth}),
      // The root complex gets whole bus addresses, and everything that the IOMMU does not claim.
      mmio_("mmio", scope.calendar(), {map::kIommuRegisters, {0, map::kBarSpace.base + map::kBarSpace.size_B}}),
      machine_{identity.index,
               identity.seed,
               scope,
               processor,
               config.host.costs,
               memory.storage,
               config.host.page_B,
               config.host.buffer_socket,
               config.host.cache.size_B,
               config.iommu.is_enabled,
               port_settings(config.cmac, link),
               {}} {
  processor.mmio.bind(mmio_.in);
  mmio_.out[0].bind(iommu_.registers());
  mmio_.out[1].bind(root_.mmio);
  root_.to_iommu.bind(iommu_.in);
  iommu_.out.bind(root_.from_iommu);
  root_.memory().bind(memory.socket);
  root_.interrupts.bind(processor.interrupts);
  machine_.print = identity.firmware.print;
  machine_.log_access = identity.firmware.log;
  build_tree(scope, config, link, identity.firmware);
  describe_machine(config);
  constexpr std::uint64_t kFaultStreams = 0x9C1E'0000;
  for (std::size_t i = 0; i < identity.faults.size(); ++i) {
    if (const link::Fault& fault = identity.faults[i]; !fault.is_on_cable() && fault.node == identity.index) {
      inject(fault, sim::Random(identity.seed, kFaultStreams + i));
    }
  }
}

void Node::build_tree(const sim::Scope& scope, const NodeConfig& config, const link::Config& link,
                      const firmware::Setup& setup) {
  const pcie::Topology& topology = config.topology;
  const sim::Scope bus = scope.child("pcie");
  for (const pcie::Device* unused : topology.unused_switches()) {
    bus.warn(fmt::format("nothing is below {0}, so its settings change nothing; try --set pcie.nic0.parent={0}",
                         unused->name));
  }
  for (const pcie::Device* device : topology.all(DeviceKind::nic)) {
    firmware::Setup own = setup;
    own.seed = sim::Random(setup.seed, 0xF1A5'0000 + machine_.station(device->index)).next();
    own.gdb_port = device->index == 0 ? setup.gdb_port : std::nullopt;
    links_[device->name].below = &nics.emplace_back(device->name.c_str(), scope, config, *device, link,
                                                    machine_.station(device->index), std::move(own))
                                      .endpoint.port;
  }
  for (const pcie::Device* device : topology.all(DeviceKind::gpu)) {
    links_[device->name].below = &gpus_
                                      .emplace_back(device->name.c_str(), scope.child(numbered("gpu", device->index)),
                                                    bus.part(device->name), config.gpu, device->link, device->index)
                                      .port;
  }
  for (const pcie::Device* device : topology.all(DeviceKind::pcie_switch)) {
    const pcie::Topology::Devices children = topology.below(device);
    std::vector<pcie::Switch::Neighbour> neighbours;
    for (const pcie::Device* child : children) {
      neighbours.push_back({child->name, child->link});
    }
    neighbours.push_back({device->parent != nullptr ? device->parent->name : "root", device->link});
    pcie::Switch& built =
        switches_.emplace_back(device->name.c_str(), bus.part(device->name), neighbours, device->redirects);
    links_[device->name].below = &built.upstream();
    for (std::size_t i = 0; i < children.size(); ++i) {
      links_[children[i]->name].above = &built.downstream(i);
    }
  }
  const pcie::Topology::Devices on_root = topology.below(nullptr);
  for (std::size_t i = 0; i < on_root.size(); ++i) {
    links_[on_root[i]->name].above = &root_.port(i);
  }
  for (const auto& [device, ends] : links_) {
    ends.above->bind(*ends.below);
  }
}

void Node::describe_machine(const NodeConfig& config) {
  for (const pcie::Device* nic : config.topology.all(DeviceKind::nic)) {
    software::NicInfo& info =
        machine_.nics.emplace_back(software::NicInfo{config.is_translated(*nic), config.uses_ats(*nic), {}});
    nics[machine_.nics.size() - 1].describe(config, info);
    for (const pcie::Device* gpu : config.topology.all(DeviceKind::gpu)) {
      info.reaches_directly.push_back(pcie::Topology::turning_point(*nic, *gpu, false) != nullptr);
    }
  }
  for (gpu::Gpu& gpu : gpus_) {
    machine_.gpus.push_back({&gpu.memory.storage, config.gpu.page_B});
  }
  // Memory has been timed as far ahead as the IOMMU runs, and a store cannot change that.
  const sim::Time lead = sim::Clock(config.host.clock).time_of(iommu::kCommandCycles + sim::Cycles{4});
  machine_.touch = [this, lead](sim::AddressRange range) { memory.touch(range, processor.now() + lead); };
  machine_.on_completion = [this] {
    for (gpu::Gpu& gpu : gpus_) {
      gpu.early_reads.on_completion();
    }
  };
}

void Node::inject(const link::Fault& fault, const sim::Random& random) {
  if (fault.action == link::Fault::Action::unmap) {
    machine_.unmapped_pages.push_back(fault.page);
    return;
  }
  const auto nic = std::ranges::find_if(nics, [&](const Nic& other) { return other.basename() == fault.device; });
  const auto ends = links_.find(fault.device);
  const bool is_in_nic = fault.action != link::Fault::Action::pcie_error;
  if (is_in_nic ? nic == nics.end() : ends == links_.end()) {
    throw sim::InputError(fmt::format("--fault {}: the node has no {} '{}'; 'nicsim describe PLATFORM' shows its tree",
                                      fault.text, is_in_nic ? "NIC" : "device", fault.device));
  }
  if (is_in_nic) {
    try {
      nic->inject(fault);
    } catch (const sim::InputError& error) {
      throw sim::InputError(fmt::format("--fault {}: {}", fault.text, error.what()));
    }
    return;
  }
  sim::Random seeds = random;
  for (pcie::Port* port : {ends->second.above, ends->second.below}) {
    port->inject({fault.rate.value_or(0), fault.number, sim::Random(seeds.next())});
  }
}

void Node::load(std::function<void(software::System&)> program, software::Barrier& barrier) {
  processor.load([this, program = std::move(program), &barrier] { program(system_.emplace(machine_, barrier)); });
}

}  // namespace nicsim::platforms
