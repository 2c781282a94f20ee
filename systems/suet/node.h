#pragma once

#include "models/memory/memory.h"
#include "models/network/endpoints.h"
#include "systems/suet/hardware/endpoint.h"

namespace nicsim::xpu {

/// An XPU: its SUE-T endpoint, and the memory that other XPUs reach through it.
class Node final : public network::Endpoint {
 public:
  Node(const sc_core::sc_module_name& name, const sim::Scope& scope, const Context& context,
       const memory::Config& of_memory)
      : network::Endpoint(name),
        endpoint("endpoint", context),
        memory("memory", scope.child("gpu.memory"), of_memory, {0, context.config.memory_B}) {
    endpoint.executor.memory.bind(memory.socket);
  }

  xpu::Endpoint endpoint;
  memory::Memory memory;

  sim::Initiator<ports::Line>& line_tx() override { return endpoint.mac.line_tx; }
  sim::Target<ports::Line>& line_rx() override { return endpoint.mac.line_rx; }
  software::XpuPort port() {
    return {endpoint.bus.socket, memory.storage, [this] { return endpoint.take_usage(); }};
  }
};

network::NodeKind node_kind();

}  // namespace nicsim::xpu
