#pragma once

#include "models/nic/offload.h"
#include "models/slot/kernel_list.h"
#include "systems/coyote/hardware/config.h"

namespace nicsim::coyote {

class OffloadConfig final : public nic::OffloadConfig {
 public:
  OffloadConfig(const sim::Params& params, unsigned its_vfpgas)
      : vfpgas(its_vfpgas),
        kernels(slot::read_kernels(params,
                                   {"kernels", "transform,copy", "KERNEL,...", sim::Origin::assumed,
                                    "Kernels that have a bitstream. The vFPGAs begin with them in turn"},
                                   64)),
        shell{params} {}

  unsigned vfpgas;
  std::vector<slot::NamedKernel> kernels;
  Config shell;

  void check(const link::Config& /*link*/) const override {
    shell.memory.check();
    if (kernels.empty()) {
      shell.params.refuse("kernels", "a vFPGA needs a kernel; name one, such as copy");
    }
  }
  [[nodiscard]] std::unique_ptr<nic::Offload> build(nic::Parts& parts) const override;
};

}  // namespace nicsim::coyote
