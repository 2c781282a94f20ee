#include "models/slot/offload.h"

#include "models/roce/engine.h"
#include "models/slot/examples.h"
#include "models/slot/workloads/kernel_bench.h"

namespace nicsim::platforms {

slot::Guard guard_by_regions(roce::Engine& engine) {
  return [&contexts = engine.transport().contexts](const slot::Transfer& transfer,
                                                   slot::Direction direction) -> std::optional<ports::HostAddress> {
    using proto::Access;
    const bool is_write = direction == slot::Direction::write;
    unsigned access = is_write ? Access::kLocalWrite : Access::kLocalRead;
    proto::ProtectionDomain domain{};
    if (transfer.caller) {
      access = is_write ? Access::kRemoteWrite : Access::kRemoteRead;
      const roce::QueuePair* qp = contexts.find(*transfer.caller);
      if (qp == nullptr || (qp->connection.qp.attributes.access & access) == 0) {
        return std::nullopt;
      }
      domain = qp->connection.qp.domain;
    }
    if (!contexts.regions.allows(domain, proto::Segment{transfer.address, transfer.length_B, transfer.key}, access)) {
      return std::nullopt;
    }
    return contexts.regions.displace(transfer.key, transfer.address);
  };
}

std::unique_ptr<Offload> SlotsConfig::build(NicParts& parts) const { return std::make_unique<Slots>(*this, parts); }

Slots::Slots(const SlotsConfig& config, NicParts& parts) {
  for (unsigned index = 0; index < config.kernels.size(); ++index) {
    Place& place = places.emplace_back(parts.scope.child(fmt::format("slot{}", index)), config.slot,
                                       parts.engine.dma_port(), guard_by_regions(parts.engine));
    place.slot.load(config.kernels[index].make);
    parts.add_to_bar("SLOT", proto::slot_registers::range_of(index), place.host.registers);
  }
}

void Slots::reset() {
  for (Place& place : places) {
    place.host.reset();
    place.slot.reset();
  }
}

OffloadSystem slot_system() {
  OffloadSystem system;
  system.read_config = [](const sim::Params& node) -> std::unique_ptr<OffloadConfig> {
    std::vector kernels = read_kernels(node, kKernelsOfSlots, proto::slot_registers::kMostSlots);
    return kernels.empty() ? nullptr : std::make_unique<SlotsConfig>(node, std::move(kernels));
  };
  system.kernels = {{"copy", slot::make_copy}, {"transform", slot::make_transform}, {"search", slot::make_search}};
  add_kernel_bench(system);
  return system;
}

}  // namespace nicsim::platforms
