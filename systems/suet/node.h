#pragma once

#include "models/memory/memory.h"
#include "platforms/builder/design.h"
#include "systems/suet/hardware/endpoint.h"

namespace nicsim::platforms {

/// An XPU: its SUE-T endpoint, and the memory that other XPUs reach through it.
class XpuNode : public sc_core::sc_module {
 public:
  XpuNode(const sc_core::sc_module_name& name, const sim::Scope& scope, const Design& design, unsigned index,
          sim::Time timeout, std::uint64_t seed)
      : sc_module(name),
        endpoint("endpoint", {scope.child("xpu").at_station(16 * index), design.xpus[index].endpoint, *design.suet,
                              design.link_of(index), proto::suet::XpuNumber{static_cast<std::uint16_t>(index)},
                              static_cast<unsigned>(design.xpus.size()), timeout, seed}),
        memory("memory", scope.child("gpu.memory"), design.xpus[index].memory,
               {0, design.xpus[index].endpoint.memory_B}) {
    endpoint.executor.memory.bind(memory.socket);
  }

  xpu::Endpoint endpoint;
  memory::Memory memory;

  software::XpuPort port() {
    return {endpoint.bus.socket, memory.storage, [this] { return endpoint.take_usage(); }};
  }
};

}  // namespace nicsim::platforms
