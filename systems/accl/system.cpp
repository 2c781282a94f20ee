#include "systems/system.h"

#include "models/memory/device_memory_port.h"
#include "models/nic/offload_of.h"
#include "software/machine.h"
#include "systems/accl/hardware/engine.h"
#include "systems/accl/workloads/kinds.h"

namespace nicsim::accl {
namespace {

/// The collective engine, its transport, and the card's memory.
class Collectives final : public nic::Offload {
 public:
  Collectives(const Config& config, nic::Parts& parts)
      : scope_(parts.scope.child("collectives")),
        dma_(scope_, parts.engine.add_dma()),
        rights_(scope_, parts.engine.add_rights()),
        card_("card", scope_, config.memory, parts.clock, proto::accl_registers::kCardMemory),
        network_(parts.streams != nullptr ? make_tcp_network(scope_, config, *parts.streams, dma_, rights_)
                                          : make_roce_network(scope_, config, parts)),
        engine_(scope_, config, *network_, dma_, rights_) {
    parts.before_tlb.insert(parts.before_tlb.begin(), {&card_.core, &card_.bus});
    parts.add_to_bar("COLLECTIVES", proto::accl_registers::kRange, engine_.registers);
  }

  void reset() override { engine_.reset(); }
  void describe(software::NicInfo& info) override {
    info.card_memory = {
        .storage = &card_.memory.storage, .range = proto::accl_registers::kCardMemory, .bypasses_tlb = true};
  }

 private:
  sim::Scope scope_;
  ports::DmaPort dma_;
  Rights rights_;
  memory::DeviceMemoryPort card_;
  std::unique_ptr<Network> network_;
  Engine engine_;
};

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const sim::Params params = node.child("nic.collectives");
  const bool is_enabled =
      params.flag({"enabled", "false", "false|true", sim::Origin::assumed,
                   "The NIC has the collective engine and card memory; allreduce and its kin set it"});
  return is_enabled ? nic::keep_offload<Collectives>(node, Config{params}) : nullptr;
}

const systems::System kSystem({"accl", "ACCL: an engine for collectives", 100}, nic::OffloadKind{read_config},
                              workload_kinds());

}  // namespace
}  // namespace nicsim::accl
