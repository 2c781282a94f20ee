#pragma once

#include "models/nic/offload.h"
#include "models/slot/config.h"
#include "systems/strom/hardware/config.h"

namespace nicsim::strom {

class OffloadConfig final : public nic::OffloadConfig {
 public:
  explicit OffloadConfig(const sim::Params& node) : config_{node.child("nic.strom")} {
    // The platform's keys of the slots stay known with nic.kernels=none.
    static_cast<void>(slot::Config{node.child("nic.slot")});
  }

  void check(const link::Config& /*link*/) const override { config_.check(); }
  [[nodiscard]] std::unique_ptr<nic::Offload> build(nic::Parts& parts) const override;

 private:
  Config config_;
};

const nic::OffloadConfig* read_config(const sim::Params& node);

}  // namespace nicsim::strom
