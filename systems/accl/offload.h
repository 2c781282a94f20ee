#pragma once

#include "models/nic/offload.h"
#include "systems/accl/hardware/config.h"

namespace nicsim::accl {

class OffloadConfig final : public nic::OffloadConfig {
 public:
  explicit OffloadConfig(const sim::Params& params) : engine{params} {}

  Config engine;

  void check(const link::Config& /*link*/) const override { engine.check(); }
  [[nodiscard]] std::unique_ptr<nic::Offload> build(nic::Parts& parts) const override;
};

const nic::OffloadConfig* read_config(const sim::Params& node);

}  // namespace nicsim::accl
