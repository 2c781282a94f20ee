#pragma once

#include "systems/tcp/hardware/config.h"
#include "systems/tcp/hardware/streams.h"
#include "models/nic/offload.h"

namespace nicsim::platforms {

/// A node has it if `nic.tcp.enabled` is true.
class TcpConfig final : public OffloadConfig {
 public:
  explicit TcpConfig(const sim::Params& node) : engine{node.child("nic.tcp")} {}

  tcp::Config engine;

  void check(const NodeConfig& node, const link::Config& link) const override;
  [[nodiscard]] std::unique_ptr<Offload> build(NicParts& parts) const override;
};

class Tcp : public Offload {
 public:
  virtual tcp::Streams& streams() = 0;
};

}  // namespace nicsim::platforms
