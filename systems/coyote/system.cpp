#include "systems/system.h"

#include "models/roce/engine.h"
#include "systems/coyote/hardware/shell.h"
#include "systems/coyote/offload.h"
#include "systems/coyote/workloads/kinds.h"

namespace nicsim::coyote {
namespace {

class CoyoteOffload final : public nic::Offload {
 public:
  CoyoteOffload(const OffloadConfig& config, std::vector<slot::KernelMaker> kernels, nic::Parts& parts)
      : shell_("coyote", parts.scope.child("coyote"), config.shell, config.vfpgas, std::move(kernels),
               parts.engine.dma_port()) {
    parts.add_to_bar("COYOTE", proto::coyote_registers::kShellRange, shell_.registers);
    for (unsigned index = 0; index < config.vfpgas; ++index) {
      parts.add_to_bar("VFPGA", proto::slot_registers::range_of(proto::coyote_registers::kFirstSlot + index),
                       shell_.vfpgas[index].calls.registers);
    }
  }

  void reset() override { shell_.reset(); }
  [[nodiscard]] bool is_quiet() const override { return shell_.is_quiet(); }

 private:
  Shell shell_;
};

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const sim::Params params = node.child("nic.coyote");
  const std::uint32_t vfpgas =
      params.count({"vfpgas", "0", "0..15", sim::Origin::assumed, "Coyote's slots for tenants; 0 for no Coyote"});
  return vfpgas == 0 ? nullptr : &node.keep<OffloadConfig>(params, vfpgas);
}

const systems::System kSystem({"coyote", "Coyote: a shell with vFPGAs for tenants", 70}, nic::OffloadKind{read_config},
                              workload_kinds());

}  // namespace

std::unique_ptr<nic::Offload> OffloadConfig::build(nic::Parts& parts) const {
  std::vector<slot::KernelMaker> makers;
  std::ranges::transform(kernels, std::back_inserter(makers), &slot::NamedKernel::make);
  return std::make_unique<CoyoteOffload>(*this, std::move(makers), parts);
}

}  // namespace nicsim::coyote
