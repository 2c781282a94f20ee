#pragma once

#include "models/nic/offload.h"
#include "systems/tcp/hardware/config.h"

namespace nicsim::tcp {

/// A node has it if `nic.tcp.enabled` is true.
class OffloadConfig final : public nic::OffloadConfig {
 public:
  explicit OffloadConfig(const sim::Params& node) : engine{node.child("nic.tcp")} {
    node.keep<byte_streams::Capacity>(engine.sessions);
  }

  Config engine;

  void check(const link::Config& link) const override;
  [[nodiscard]] std::unique_ptr<nic::Offload> build(nic::Parts& parts) const override;
};

const nic::OffloadConfig* read_config(const sim::Params& node);

}  // namespace nicsim::tcp
