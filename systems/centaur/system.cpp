#include "systems/system.h"

#include "models/roce/engine.h"
#include "systems/centaur/hardware/shell.h"
#include "systems/centaur/offload.h"
#include "systems/centaur/workloads/kinds.h"

namespace nicsim::centaur {
namespace {

class CentaurOffload final : public nic::Offload {
 public:
  CentaurOffload(const Config& config, const std::vector<Operator>& operators, nic::Parts& parts)
      : shell_("centaur", parts.scope.child("centaur"), config, operators, parts.engine.dma_port()) {
    parts.add_to_bar("CENTAUR", proto::centaur::kRange, shell_.registers);
  }

  void reset() override { shell_.reset(); }
  [[nodiscard]] bool is_quiet() const override { return shell_.is_quiet(); }

 private:
  Shell shell_;
};

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const sim::Params params = node.child("nic.centaur");
  std::vector kernels = slot::read_kernels(
      params, {"operators", "none", "KERNEL,...", sim::Origin::assumed, "One for each of Centaur's slots, up to 4"},
      proto::centaur::kMostSlots);
  return kernels.empty() ? nullptr : &node.keep<OffloadConfig>(params, std::move(kernels));
}

const systems::System kSystem({"centaur", "Centaur: hardware threads and their pipelines", 80},
                              nic::OffloadKind{read_config}, workload_kinds());

}  // namespace

std::unique_ptr<nic::Offload> OffloadConfig::build(nic::Parts& parts) const {
  std::vector<Operator> operators;
  for (const slot::NamedKernel& kernel : kernels) {
    const auto first = std::ranges::find(kernels, kernel.name, &slot::NamedKernel::name);
    operators.push_back({static_cast<unsigned>(first - kernels.begin()), kernel.make});
  }
  return std::make_unique<CentaurOffload>(shell, operators, parts);
}

}  // namespace nicsim::centaur
