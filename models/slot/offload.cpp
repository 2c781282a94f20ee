#include "models/slot/offload.h"

#include "models/roce/engine.h"

namespace nicsim::slot {

Guard guard_by_regions(roce::Engine& engine) {
  return [&contexts = engine.transport().contexts](const Transfer& transfer,
                                                   Direction direction) -> std::optional<ports::HostAddress> {
    using proto::Access;
    const bool is_write = direction == Direction::write;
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

std::unique_ptr<nic::Offload> OffloadConfig::build(nic::Parts& parts) const {
  return std::make_unique<Slots>(*this, parts);
}

Slots::Slots(const OffloadConfig& config, nic::Parts& parts) {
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

const nic::OffloadConfig* read_slots(const sim::Params& node) {
  std::vector kernels = read_kernels(node, kKernelsOfSlots, proto::slot_registers::kMostSlots);
  return kernels.empty() ? nullptr : &node.keep<OffloadConfig>(node, std::move(kernels));
}

}  // namespace nicsim::slot
