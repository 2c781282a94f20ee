#pragma once

#include "models/nic/offload.h"
#include "systems/tcp/hardware/config.h"
#include "systems/tcp/hardware/streams.h"

namespace nicsim::tcp {

/// A node has it if `nic.tcp.enabled` is true.
class OffloadConfig final : public nic::OffloadConfig {
 public:
  explicit OffloadConfig(const sim::Params& node) : engine{node.child("nic.tcp")} {}

  Config engine;

  void check(const link::Config& link) const override;
  [[nodiscard]] std::unique_ptr<nic::Offload> build(nic::Parts& parts) const override;
};

class Offload : public nic::Offload {
 public:
  virtual Streams& streams() = 0;
};

}  // namespace nicsim::tcp
